//! ONNX: a graph in protobuf, with its weights inside it or in other files. The tensors are its initializers and constants.

mod messages;
mod skim;

use messages::{Graph, Model, Tensor};

use super::{
    Contents, Error, Extra, Format, Kind, Remark, Result, bad_tensor, index, nelement, require_length, window::Window,
};

/// The name and the bits of each `DataType`, from 1 on. The eighth is for strings.
#[rustfmt::skip]
const DTYPES: [(&str, u64); 28] = [
    ("float32", 32), ("uint8", 8), ("int8", 8), ("uint16", 16), ("int16", 16), ("int32", 32), ("int64", 64), ("", 0),
    ("bool", 8), ("float16", 16), ("float64", 64), ("uint32", 32), ("uint64", 64), ("complex64", 64),
    ("complex128", 128), ("bfloat16", 16), ("float8_e4m3fn", 8), ("float8_e4m3fnuz", 8), ("float8_e5m2", 8),
    ("float8_e5m2fnuz", 8), ("uint4", 4), ("int4", 4), ("F4", 4), ("float8_e8m0fnu", 8), ("uint2", 2), ("int2", 2),
    ("F6_E2M3", 6), ("F6_E3M2", 6),
];

pub(super) fn read(file: Window) -> Result<Contents> {
    let graph = skim::decode::<Model>(file)?.graph;
    let mut reader = Reader { contents: Contents::new(Format::Onnx), inside: 0 };
    reader.graph(graph.ok_or(Error::Foreign("it starts like an ONNX model, but is cut short or has no graph"))?)?;
    // The data is stepped over unseen. At its densest it has one byte for each integer of eight.
    require_length(file.length, reader.inside.div_ceil(8))?;
    reader.contents.extras.add(Extra::Metadata, "", file.length.saturating_sub(reader.inside));
    Ok(reader.contents)
}

struct Reader {
    contents: Contents,
    /// The bytes of the tensors that are in the model's own file.
    inside: u64,
}

impl Reader {
    fn graph(&mut self, graph: Graph) -> Result<()> {
        graph.initializers.into_iter().try_for_each(|tensor| self.tensor(tensor))?;
        for sparse in graph.sparse_initializers {
            let name = sparse.values.as_ref().map(|values| values.name.clone()).unwrap_or_default();
            for (part, tensor) in [("indices", sparse.indices), ("values", sparse.values)] {
                tensor.map(|tensor| self.tensor(Tensor { name: format!("{name}.{part}"), ..*tensor })).transpose()?;
            }
            self.contents.remark(Remark::Sparse(name))?;
        }
        for node in graph.nodes {
            for attribute in node.attributes {
                if let Some(tensor) = attribute.tensor.filter(|_| node.op_type == "Constant") {
                    self.tensor(Tensor { name: node.outputs.first().cloned().unwrap_or_default(), ..*tensor })?;
                }
                attribute.graph.map(|graph| self.graph(*graph)).transpose()?;
            }
        }
        Ok(())
    }

    fn tensor(&mut self, Tensor { dims, data_type, name, external_data, is_external }: Tensor) -> Result<()> {
        let known = usize::try_from(data_type).ok().and_then(|number| DTYPES.get(number.checked_sub(1)?));
        let &(dtype, bits) = known.ok_or_else(|| bad_tensor(&name, format!("has the unknown type {data_type}")))?;
        if bits == 0 {
            return Ok(());
        }
        let bits = nelement(&name, &dims)?.checked_mul(bits);
        let nbytes = bits.ok_or_else(|| bad_tensor(&name, "has a size that overflows 64 bits"))?.div_ceil(8);
        if is_external {
            let entry = |key| external_data.iter().find(|entry| entry.key == key).map(|entry| &*entry.value);
            let file = entry("location").map(|file| file.trim_start_matches("./"));
            let file = file.filter(|file| !index::leaves_folder(file));
            let file = file.ok_or_else(|| bad_tensor(&name, "has its data outside the model's folder"))?;
            let offset = entry("offset").unwrap_or("0").parse::<u64>();
            let offset = offset.map_err(|_| bad_tensor(&name, "has an offset that is no number"))?;
            let needed = self.contents.external.entry(file.into()).or_default();
            *needed = offset.saturating_add(nbytes).max(*needed);
        } else {
            self.inside = self.inside.saturating_add(nbytes);
        }
        self.contents.add_whole(name, dtype.into(), Kind::of(dtype), dims, nbytes).map(drop)
    }
}
