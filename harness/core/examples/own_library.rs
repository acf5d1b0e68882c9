//! How a Rust library holds itself to memspec's suite from its own `cargo test`: implement [`Target`] and [`Run`], and
//! call [`case_tests!`]. The library here is a toy with a few operations, so most of the suite is unsupported on it.

use std::{collections::HashMap, rc::Rc};

use memspec_core::{
    DType,
    case::{Call, Creation, Device, Operation},
    case_tests,
    fact::{Fact, Facts, Gap, Refusal, Value},
    judge,
    report::{Palette, Report, text},
    suite,
    target::{Answer, Run, Target},
};

/// The library under test.
struct Array {
    data: Rc<Vec<f32>>,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

impl Array {
    fn zeros(shape: Vec<usize>) -> Self {
        let strides = (1..=shape.len()).map(|axis| shape[axis..].iter().map(|&size| size.max(1)).product()).collect();
        Self { data: Rc::new(vec![0.0; shape.iter().product()]), shape, strides }
    }

    fn permuted(&self, axes: &[i64]) -> Option<Self> {
        let axes: Vec<_> =
            axes.iter().map(|&axis| (axis + if axis < 0 { axes.len() as i64 } else { 0 }) as usize).collect();
        let pick = |sizes: &[usize]| axes.iter().map(|&axis| sizes[axis]).collect();
        let is_permutation = axes.len() == self.shape.len() && (0..axes.len()).all(|axis| axes.contains(&axis));
        is_permutation.then(|| Self { data: self.data.clone(), shape: pick(&self.shape), strides: pick(&self.strides) })
    }
}

struct Toy;

impl Target for Toy {
    fn name(&self) -> &str {
        "toy"
    }

    fn start(&self, _: &Device) -> Result<Box<dyn Run + '_>, Gap> {
        Ok(Box::new(Names::default()))
    }
}

#[derive(Default)]
struct Names(HashMap<String, Array>);

impl Run for Names {
    fn step(&mut self, call: &Call, wanted: &[Fact]) -> Result<Answer, Gap> {
        let lacking = || Gap::Unsupported(format!("the toy cannot do this `{}`", call.operation.name()));
        let result = match &call.operation {
            Operation::Empty { shape, dtype: None, device: None, memory_format: None }
            | Operation::Zeros(Creation { shape, dtype: None, device: None })
            | Operation::Randn(Creation { shape, dtype: None, device: None }) => {
                let sizes = shape.iter().map(|&size| (0..=1024).contains(&size).then_some(size as usize));
                Some(Array::zeros(sizes.collect::<Option<_>>().ok_or_else(lacking)?))
            }
            Operation::Permute { dims } => match self.0[&call.of[0]].permuted(dims) {
                None => {
                    return Ok(Answer {
                        refusal: Some((Refusal::Invalid, "not a permutation".into())),
                        ..Answer::default()
                    });
                }
                view => view,
            },
            Operation::Del => {
                self.0.retain(|name, _| !call.of.contains(name));
                None
            }
            Operation::Inspect | Operation::Lazy | Operation::Eval => None,
            _ => return Err(lacking()),
        };
        self.0.extend(call.out.clone().zip(result));
        let Some(array) = call.subject().and_then(|name| self.0.get(name)) else { return Ok(Answer::default()) };
        let facts = Facts(wanted.iter().filter_map(|&fact| Some((fact, Ok(find(fact, array)?)))).collect());
        Ok(Answer { facts, storage: Some(Rc::as_ptr(&array.data).addr() as u64), ..Answer::default() })
    }
}

/// A fact that is left out is unsupported.
fn find(fact: Fact, array: &Array) -> Option<Value> {
    let integers = |sizes: &[usize]| Value::Integers(sizes.iter().map(|&size| size as i64).collect());
    let elements = array.shape.iter().product::<usize>() as u64;
    Some(match fact {
        Fact::Shape => integers(&array.shape),
        Fact::Strides => integers(&array.strides),
        Fact::Dtype => Value::Dtype(DType::Float32),
        Fact::Offset => Value::Number(0),
        Fact::Nelement => Value::Number(elements),
        Fact::ElementSize => Value::Number(size_of::<f32>() as u64),
        Fact::Nbytes => Value::Number(elements * size_of::<f32>() as u64),
        Fact::StorageNbytes => Value::Number(size_of_val(array.data.as_slice()) as u64),
        _ => return None,
    })
}

// `cargo test built_in::tensors::strides` runs cases/tensors/strides.yaml.
case_tests!(built_in, memspec_core::testing::Tests::on(Toy).known("examples/own_library.known.yaml"));

/// The same run as a report, to count or render.
fn conformance() -> Report {
    let mut cases = suite::built_in().expect("the suite is well formed");
    cases.retain(|case| case.file.starts_with("cases/tensors"));
    judge::run(&cases, &Toy)
}

fn main() -> std::io::Result<()> {
    text::write(&conformance(), false, Palette::Plain, &mut std::io::stdout())
}

#[test]
fn what_the_toy_can_do_it_does_as_pytorch_does() {
    let report = conformance();
    // Unsupported is not failed, so the passes are counted too.
    assert!(report.summary.failed == 0 && report.summary.passed >= 2, "{}", report.tally());
}
