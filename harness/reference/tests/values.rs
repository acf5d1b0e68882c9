//! Values are recipes: huge tensors cost nothing, and long histories stay bounded.

use memspec_reference::{DType, Error, Location::Cpu, Machine, MemoryFormat, Scalar, Tensor};

fn element(tensor: &Tensor, at: i64) -> Tensor {
    tensor.view_with(|layout| layout.narrow(0, at, 1)).unwrap()
}

#[test]
fn one_value_of_a_petabyte_is_read_alone() {
    let huge = Machine::default().arange(&[1 << 24, 1 << 24], DType::Int64, Cpu).unwrap();
    let flat = huge.view_with(|layout| layout.transpose(0, 1)).unwrap().reshape(&[-1]).unwrap();
    assert_eq!(element(&flat, 3).values(), Ok(vec![Scalar::Int(3 << 24)]));
    assert!(matches!(flat.values(), Err(Error::PastLimit(_))));
}

#[test]
fn a_copy_keeps_the_values_of_its_moment() {
    let x = Machine::default().arange(&[2], DType::Int64, Cpu).unwrap();
    let copy = x.copy(MemoryFormat::Preserve).unwrap();
    x.fill(Scalar::Int(7)).unwrap();
    assert_eq!(copy.values(), Ok(vec![Scalar::Int(0), Scalar::Int(1)]));
}

#[test]
fn a_long_history_is_followed_in_a_small_tensor_and_given_up_in_a_large_one() {
    let last_write = |size| {
        let x = Machine::default().zeros(&[size], DType::Int64, Cpu).unwrap();
        (0..10_000).for_each(|round| element(&x, round % 10).fill(Scalar::Int(round.into())).unwrap());
        (element(&x, 0).values(), element(&x, 10).values())
    };
    assert_eq!(last_write(20), (Ok(vec![Scalar::Int(9990)]), Ok(vec![Scalar::Int(0)])));
    assert!(matches!(last_write(1_000_000).1, Err(Error::PastLimit(_))));
}

/// The right-hand sides are PyTorch's.
#[test]
fn casts_round_and_wrap_as_pytorch_does() {
    use {DType::*, Scalar::*};
    for (value, dtype, expected) in [
        (Int(2049), Float16, 2048.0),
        (Int(2051), Float16, 2052.0),
        (Int(65520), Float16, f64::INFINITY),
        (Int(257), BFloat16, 256.0),
        (Int(1000), Float8E4M3Fn, 448.0),
        (Int(-6), Float8E8M0Fnu, 8.0),
        (Int(300), UInt8, 44.0),
        (Int(200), Int8, -56.0),
        (Float(-2.7), Int32, -2.0),
        (Float(0.5), DType::Bool, 1.0),
    ] {
        assert_eq!(value.cast(dtype).unwrap().to_f64(), expected, "{value} as {dtype}");
    }
    assert_eq!(Float(1e30).cast(Int32), Err(Error::UndefinedValues));
}

#[test]
fn scattering_a_tensor_into_itself_leaves_it_undefined() {
    let machine = Machine::default();
    let (x, mask) = (machine.arange(&[2], DType::Int64, Cpu).unwrap(), machine.arange(&[2], DType::Bool, Cpu).unwrap());
    x.masked_scatter(&mask, &x).unwrap();
    assert_eq!(x.values(), Err(Error::UndefinedValues));
}
