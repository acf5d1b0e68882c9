//! The option that chooses a level of conformance.

use clap::{
    Args,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};

use crate::Level;

#[derive(Args)]
pub struct LevelOption {
    /// How much of PyTorch's behaviour the target is held to
    #[arg(long, value_name = "LEVEL", default_value = "exact", value_parser = levels())]
    pub level: Level,
}

fn levels() -> impl TypedValueParser<Value = Level> {
    let levels = [
        PossibleValue::new("exact").help("All of it, down to its strides and its allocator's choices"),
        PossibleValue::new("observable")
            .help("What users can observe: shapes, dtypes, values, bytes, sharing and lifetime"),
    ];
    PossibleValuesParser::new(levels).try_map(|name| name.parse::<Level>())
}
