use crate::{case::Device, fact::Gap, target::Answer};

pub fn answer(_path: &std::path::Path, _device: &Device) -> Result<Answer, Gap> {
    Err(Gap::Unsupported("not built yet".into()))
}
