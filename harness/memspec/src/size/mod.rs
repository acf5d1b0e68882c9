use crate::{fact::Gap, target::Answer};

pub fn answer(_path: &std::path::Path) -> Result<Answer, Gap> {
    Err(Gap::Unsupported("not built yet".into()))
}
