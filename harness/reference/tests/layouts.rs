//! Properties of layouts, each held against a plain list of storage positions.

use std::collections::BTreeSet;

use memspec_reference::{DType, Layout, Location, Machine, MemoryFormat, Scalar};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

/// Every element's position in row-major order, by nested loops.
fn positions(layout: &Layout) -> Vec<i64> {
    layout.shape().iter().zip(layout.strides()).fold(vec![layout.offset()], |outer, (&size, &stride)| {
        outer.iter().flat_map(|start| (0..size).map(move |index| start + index * stride)).collect()
    })
}

fn layouts() -> impl Strategy<Value = Layout> {
    (vec((0..5_i64, 0..13_i64), 0..5), 0..4_i64).prop_map(|(dims, offset)| {
        let (shape, strides) = dims.into_iter().unzip();
        Layout::new(shape, strides, offset).unwrap()
    })
}

fn apply(layout: &Layout, (view, a, b, c): (u8, i64, i64, i64)) -> memspec_reference::Result<Layout> {
    match view {
        0 => layout.transpose(a, b),
        1 => layout.narrow(a, b, c),
        2 => layout.diagonal(a, b, c),
        3 => layout.unfold(a, b, c),
        4 => layout.unsqueeze(a),
        5 => layout.squeeze(Some(a)),
        6 => layout.index(&format!("{a}:{b}:{c}, None").parse().unwrap()),
        7 => layout.index(&format!("..., {a}").parse().unwrap()),
        8 => layout.expand(&[a, b, c]),
        _ => layout.view(&[a, b, c]),
    }
}

fn extreme() -> impl Strategy<Value = i64> {
    prop_oneof![4 => -2..4_i64, 1 => Just(i64::MAX), 1 => Just(i64::MIN), 1 => Just(1 << 62), 1 => Just(1 << 32)]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_view_reaches_only_elements_of_its_base(base in layouts(), view in (0..10_u8, -3..4_i64, -3..4_i64, -1..4_i64)) {
        if let Ok(view) = apply(&base, view) {
            let base: BTreeSet<_> = positions(&base).into_iter().collect();
            prop_assert!(positions(&view).iter().all(|position| base.contains(position)));
        }
    }

    #[test]
    fn extent_and_density_agree_with_the_positions(layout in layouts()) {
        let mut listed = positions(&layout);
        let run: Vec<_> = (layout.offset()..).take(listed.len()).collect();
        prop_assert_eq!(layout.extent().unwrap(), listed.iter().max().map_or(0, |last| last + 1));
        prop_assert_eq!(layout.is_contiguous(), listed == run);
        listed.sort_unstable();
        prop_assert_eq!(layout.is_dense(), listed == run);
    }

    #[test]
    fn a_flat_view_exists_just_when_the_elements_are_evenly_spaced(layout in layouts()) {
        let listed = positions(&layout);
        let steps: BTreeSet<_> = listed.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let flat = layout.regroup(&[layout.nelement()]).unwrap();
        prop_assert_eq!(flat.is_some(), steps.len() <= 1);
        prop_assert!(flat.is_none_or(|flat| positions(&flat) == listed));
    }

    #[test]
    fn a_copy_is_dense_and_holds_the_same_values(layout in layouts()) {
        let storage = Machine::default().arange(&[200], DType::Int64, Location::Cpu).unwrap();
        let copy = storage.view_with(|_| Ok(layout.clone())).unwrap().copy(MemoryFormat::Preserve).unwrap();
        let expected: Vec<_> = positions(&layout).into_iter().map(|position| Scalar::Int(position.into())).collect();
        prop_assert_eq!(copy.values().unwrap(), expected);
        prop_assert_eq!(copy.storage().nbytes(), 8 * layout.nelement());
    }

    #[test]
    fn a_fill_writes_exactly_the_elements_of_its_view(layout in layouts()) {
        let storage = Machine::default().zeros(&[200], DType::Int64, Location::Cpu).unwrap();
        storage.view_with(|_| Ok(layout.clone())).unwrap().fill(Scalar::Int(1)).unwrap();
        let written = positions(&layout);
        let expected: Vec<_> = (0..200).map(|position| Scalar::Bool(written.contains(&position))).collect();
        prop_assert_eq!(storage.values().unwrap(), expected);
    }

    #[test]
    fn extreme_arguments_give_a_sound_layout_or_an_error(
        dims in vec((extreme(), extreme()), 0..4),
        views in vec((0..10_u8, extreme(), extreme(), extreme()), 0..3),
    ) {
        let (shape, strides): (Vec<_>, Vec<_>) = dims.into_iter().unzip();
        let view = Layout::strided(&shape, &strides).and_then(|base| views.into_iter().try_fold(base, |base, view| apply(&base, view)));
        let copy = view.clone().and_then(|view| view.like(MemoryFormat::Preserve));
        let sum = view.clone().and_then(|view| Layout::elementwise(&[view.clone(), view]));
        for layout in [view, copy, sum].into_iter().flatten() {
            prop_assert!(layout.nelement() >= 0 && layout.offset() >= 0 && layout.strides().iter().all(|&stride| stride >= 0));
        }
    }
}
