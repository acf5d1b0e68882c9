//! A step as the line of PyTorch that it stands for. The line assumes `torch`, `nn`, `F` and a list of `streams`.

use std::fmt::{self, Display};

use memspec_reference::{DType, Location, MemoryFormat, Scalar, allocator::Stream, nn};
use serde_json::Value as Json;

use super::{Call, Creation, Literal, Operand, Operation};

impl Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let assignment = self.out.as_ref().map(|out| format!("{out} = ")).unwrap_or_default();
        let stream = if let Operation::Alloc { stream, .. } = self.operation { stream } else { None };
        let on_meta = matches!(self.operation, Operation::Module { device: Some(Location::Meta), .. });
        let context = stream.map(on_stream).or(on_meta.then(|| "with torch.device(\"meta\"): ".into()));
        write!(f, "{}{assignment}{}", context.unwrap_or_default(), self.expression())
    }
}

impl Call {
    fn expression(&self) -> String {
        use Operation::*;
        let (x, name) = (self.of.join(", "), self.operation.name());
        let method = |arguments: &[Option<String>]| invoke(&format!("{x}.{name}"), arguments);
        let function = |arguments: &[Option<String>]| invoke(&format!("torch.{name}"), arguments);
        let functional =
            |arguments: &[Option<String>]| invoke(&format!("F.{name}"), &[&[Some(x.clone())], arguments].concat());
        let flag = |name, value: &Option<bool>| keyword(name, value.map(|flag| number(Scalar::Bool(flag))));
        match &self.operation {
            Empty { shape, dtype, device, memory_format } => {
                function(&[list(shape), options(*dtype, *device, *memory_format)])
            }
            EmptyStrided { shape, strides, dtype, device } => {
                function(&[list(shape), list(strides), options(*dtype, *device, None)])
            }
            Zeros(new) | Ones(new) | Randn(new) => function(&[list(&new.shape), options(new.dtype, new.device, None)]),
            Arange(Creation { shape, dtype, device }) => {
                let count = shape.iter().fold(1, |count: i64, &size| count.saturating_mul(size));
                let moved = invoke(
                    &format!("torch.arange({count}).view({shape:?}).to"),
                    &[options(dtype.or(Some(DType::DEFAULT)), device.map(Location::device), None)],
                );
                moved + if device.is_some_and(Location::pins) { ".pin_memory()" } else { "" }
            }
            Tensor { values, dtype, device } => {
                function(&[Some(literal(values)), options(dtype.or(Some(DType::DEFAULT)), *device, None)])
            }
            Index { index } => format!("{x}[{index}]"),
            View { shape, dtype } => method(&[shape.as_deref().and_then(list), options(*dtype, None, None)]),
            Reshape { shape: sizes }
            | Expand { shape: sizes }
            | Permute { dims: sizes }
            | Repeat { repeats: sizes } => method(&[list(sizes)]),
            Flatten { start_dim, end_dim } => method(&[keyword("start_dim", *start_dim), keyword("end_dim", *end_dim)]),
            Transpose { dim0, dim1 } => format!("{x}.transpose({dim0}, {dim1})"),
            Squeeze { dim } => method(&[keyword("dim", *dim)]),
            Unsqueeze { dim } => format!("{x}.unsqueeze({dim})"),
            Narrow { dim: a, start: b, length: c } | Unfold { dimension: a, size: b, step: c } => {
                format!("{x}.{name}({a}, {b}, {c})")
            }
            Diagonal { offset, dim1, dim2 } => {
                method(&[keyword("offset", *offset), keyword("dim1", *dim1), keyword("dim2", *dim2)])
            }
            AsStrided { shape, strides, offset } => {
                method(&[list(shape), list(strides), keyword("storage_offset", *offset)])
            }
            Detach | LogicalNot | PinMemory | ToSparseCsr | ToDense | Coalesce => method(&[]),
            Indices | Values | CrowIndices | ColIndices => method(&[]),
            ToSparse { sparse_dim } => method(&[keyword("sparse_dim", *sparse_dim)]),
            SparseCooTensor { shape } | SparseCsrTensor { shape } => function(&[Some(x.clone()), list(shape)]),
            Clone { memory_format } | Contiguous { memory_format } => method(&[options(None, None, *memory_format)]),
            To { dtype, device, memory_format } => method(&[options(*dtype, *device, *memory_format)]),
            Cat { dim } | Stack { dim } => function(&[Some(format!("[{x}]")), keyword("dim", *dim)]),
            Add { other }
            | Mul { other }
            | Gt { other }
            | Ge { other }
            | Lt { other }
            | Le { other }
            | AddInPlace { other }
            | MulInPlace { other } => match other {
                Operand::Name(other) => format!("{x}.{name}({other})"),
                Operand::Number(other) => method(&[Some(number(*other))]),
            },
            MaskedSelect { mask } => format!("{x}.masked_select({mask})"),
            Fill { value } => format!("{x}.fill_({})", number(*value)),
            MaskedScatter { mask, source } => format!("{x}.masked_scatter_({mask}, {source})"),
            Matmul { other } | CopyInPlace { source: other } => method(&[Some(other.clone())]),
            Sum(over) | Mean(over) => {
                method(&[keyword("dim", over.dims().and_then(list)), flag("keepdim", &over.keepdim)])
            }
            Softmax { dim } => method(&[keyword("dim", Some(dim))]),
            Relu | Exp | ReluInPlace | ExpInPlace | Step | ZeroGrad => method(&[]),
            Gelu => functional(&[]),
            Dropout { p, training } => functional(&[keyword("p", *p), flag("training", training)]),
            LayerNorm { normalized_shape, weight, bias } => functional(&[
                list(normalized_shape),
                keyword("weight", weight.as_ref()),
                keyword("bias", bias.as_ref()),
            ]),
            Embedding { weight: other } | CrossEntropy { target: other } => functional(&[Some(other.clone())]),
            ScaledDotProductAttention { key, value, is_causal } => {
                functional(&[Some(format!("{key}, {value}")), flag("is_causal", is_causal)])
            }
            Forward { module } => format!("{module}({x})"),
            RequiresGrad { requires_grad } => method(&[flag("requires_grad", requires_grad)]),
            Backward { gradient, retain_graph } => method(&[gradient.clone(), flag("retain_graph", retain_graph)]),
            Grad => format!("{x}.grad"),
            Sgd { lr, momentum } => {
                invoke("torch.optim.SGD", &[Some(format!("[{x}]")), keyword("lr", *lr), keyword("momentum", *momentum)])
            }
            Adamw { lr, foreach, fused } => {
                let options =
                    [Some(format!("[{x}]")), keyword("lr", *lr), flag("foreach", foreach), flag("fused", fused)];
                invoke("torch.optim.AdamW", &options)
            }
            NoGrad => "with torch.no_grad():".into(),
            Autocast { device, dtype } => {
                format!("with {}:", function(&[Some(format!("{:?}", device.name())), options(*dtype, None, None)]))
            }
            End => "# the `with` block ends".into(),
            ActivationCheckpoint { steps } => {
                let body = Vec::from_iter(steps.iter().map(Self::to_string)).join("; ");
                format!("checkpoint(function, {x}, use_reentrant=False)  # function: {body}")
            }
            Inspect | Lazy | Eval => format!("# {name} {x}").trim_end().into(),
            Del => format!("del {x}"),
            Alloc { bytes, .. } => format!("torch.empty({bytes}, dtype=torch.uint8, device=\"cuda\")"),
            EmptyCache => "torch.cuda.empty_cache()".into(),
            EmptyHostCache => "torch.accelerator.empty_host_cache()".into(),
            ResetPeaks => "torch.cuda.reset_peak_memory_stats()".into(),
            RecordStream { stream } => format!("{x}.record_stream(streams[{}])", stream.0),
            Launch { stream } => format!("{}torch.cuda._sleep(10**9)", stream.map(on_stream).unwrap_or_default()),
            Synchronize { stream: Some(stream) } => format!("streams[{}].synchronize()", stream.0),
            Synchronize { stream: None } => "torch.cuda.synchronize()".into(),
            Module { layers, dtype, device } => {
                let moved = options(*dtype, *device, None).map(|options| format!(".to({options})"));
                format!("{}{}{}", sequential(layers), moved.unwrap_or_default(), ties(layers))
            }
            Checkpoint { path } | Replay { path } => format!("# {name} {}", path.display()),
            Script(script) => match &script.path {
                Some(path) => format!("# {name} {}", path.display()),
                None => format!("# {name} {}", script.command.as_deref().unwrap_or_default().join(" ")),
            },
        }
    }
}

fn invoke(callee: &str, arguments: &[Option<String>]) -> String {
    format!("{callee}({})", arguments.iter().flatten().cloned().collect::<Vec<_>>().join(", "))
}

fn on_stream(stream: Stream) -> String {
    format!("with torch.cuda.stream(streams[{}]): ", stream.0)
}

fn list(sizes: &[i64]) -> Option<String> {
    Some(format!("{sizes:?}"))
}

fn keyword(name: &str, value: Option<impl Display>) -> Option<String> {
    value.map(|value| format!("{name}={value}"))
}

fn options(dtype: Option<DType>, device: Option<Location>, format: Option<MemoryFormat>) -> Option<String> {
    let pinned = device.is_some_and(Location::pins).then_some("True");
    let device = device.map(|device| format!("{:?}", device.name()));
    let format = format.map(|format| match format {
        MemoryFormat::Contiguous => "torch.contiguous_format",
        MemoryFormat::ChannelsLast => "torch.channels_last",
        MemoryFormat::ChannelsLast3d => "torch.channels_last_3d",
        MemoryFormat::Preserve => "torch.preserve_format",
    });
    let dtype = dtype.map(|dtype| format!("torch.{dtype}"));
    let given = [
        keyword("dtype", dtype),
        keyword("device", device),
        keyword("pin_memory", pinned),
        keyword("memory_format", format),
    ];
    given.into_iter().flatten().reduce(|a, b| format!("{a}, {b}"))
}

fn number(number: Scalar) -> String {
    match number {
        Scalar::Bool(flag) => if flag { "True" } else { "False" }.into(),
        Scalar::Float(value) if !value.is_finite() => format!("float(\"{value}\")"),
        _ => number.to_string(),
    }
}

fn literal(values: &Literal) -> String {
    match values {
        Literal::Number(value) => number(*value),
        Literal::List(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
    }
}

fn sequential(entries: &[nn::Entry]) -> String {
    let entry = |entry: &nn::Entry| {
        let one = entry.layer.as_ref().map_or_else(|| sequential(&entry.layers), constructor);
        Some(entry.repeat.map(|count| format!("*[{one} for _ in range({count})]")).unwrap_or(one))
    };
    invoke("nn.Sequential", &entries.iter().map(entry).collect::<Vec<_>>())
}

fn constructor(layer: &nn::Layer) -> String {
    let json = serde_json::to_value(layer).expect("a layer is plain data");
    let (class, arguments) = json.as_object().and_then(|map| map.iter().next()).expect("a layer is keyed by its class");
    let arguments = arguments.as_object().into_iter().flatten().map(|(name, value)| match value {
        Json::Null => None,
        Json::Bool(flag) => keyword(name, Some(number(Scalar::Bool(*flag)))),
        other => keyword(name, Some(other)),
    });
    invoke(&format!("nn.{class}"), &arguments.collect::<Vec<_>>())
}

/// Tying takes statements of its own, so the line only notes it.
fn ties(entries: &[nn::Entry]) -> String {
    let note = |entry: &nn::Entry| match &entry.tied_to {
        Some(name) => format!("  # one weight is tied to {name}"),
        None => ties(&entry.layers),
    };
    entries.iter().map(note).collect()
}
