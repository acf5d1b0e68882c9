//! The pickle reader, on what Python wrote (`pickles/write.py`) and on what it never would.

mod common;

use common::{damaged, seeded};
use memspec_formats::pickle::{self, Error, Id, Pickle, Value};
use proptest::{collection::vec, prelude::*, sample};

const WRITTEN: [&[u8]; 6] = [
    include_bytes!("pickles/0.pickle"),
    include_bytes!("pickles/1.pickle"),
    include_bytes!("pickles/2.pickle"),
    include_bytes!("pickles/3.pickle"),
    include_bytes!("pickles/4.pickle"),
    include_bytes!("pickles/5.pickle"),
];

/// Much as Python would print it, down to a depth.
fn show(pickle: &Pickle, id: Id, depth: usize) -> String {
    let Some(depth) = depth.checked_sub(1) else { return "…".into() };
    let one = |id| show(pickle, id, depth);
    let all = |ids: &[Id]| ids.iter().take(12).map(|&id| one(id)).collect::<Vec<_>>().join(" ");
    match pickle.get(id) {
        Value::Int(int) => int.to_string(),
        Value::Str(text) => format!("'{text}'"),
        Value::Tuple(items) => format!("({})", all(items)),
        Value::List(items) => format!("[{}]", all(items)),
        Value::Set(items) => format!("{{{}}}", all(items)),
        Value::Dict(dict) => format!("{{{}: {}}}", all(dict.keys), all(dict.values)),
        Value::Global { module, name } => format!("{module}.{name}"),
        Value::Object(object) => {
            let rest: String = object.kwargs.into_iter().chain(object.state).map(one).collect();
            format!("{}{}{rest}", one(object.callable), one(object.args))
        }
        Value::Persistent(id) => format!("persistent {}", one(id)),
        other => format!("{other:?}"),
    }
}

fn shown(bytes: &[u8]) -> Result<(String, usize), Error> {
    pickle::read(bytes).map(|(pickle, used)| (show(&pickle, pickle.root(), 4), used))
}

#[test]
fn every_protocol_gives_the_value_that_python_wrote() {
    for (protocol, bytes) in WRITTEN.into_iter().enumerate() {
        let (pickle, used) = pickle::read(&[bytes, b"more"].concat()).unwrap();
        assert_eq!(used, bytes.len());
        let field = |key| pickle.field(pickle.root(), key).unwrap();
        let items = |key| pickle.sequence(field(key)).unwrap();
        let values = |key| items(key).iter().map(|&id| pickle.get(id)).collect::<Vec<_>>();

        let atoms = values("atoms");
        assert_eq!(atoms[..3], [Value::None, Value::Bool(true), Value::Bool(false)]);
        assert_eq!(atoms[3..9], [0, 255, 65535, -1, 1 << 31, i64::MIN].map(Value::Int));
        assert!(matches!(atoms[9], Value::BigInt([0, 0, 0, 0, 0, 0, 0, 0, 1])));
        assert!(matches!(atoms[10], Value::BigInt([255, 255, 255, 255, 255, 255, 255, 127, 255])));
        assert_eq!(atoms[11], Value::Float(-2.5));
        assert_eq!(values("text"), ["", "é\n\\u0041 ✓ 🙂", &"x".repeat(300)].map(Value::Str));
        assert_eq!(values("long list"), (0..1001).map(Value::Int).collect::<Vec<_>>());
        let keys = pickle.dict(field("long dict")).unwrap().keys.iter().map(|&key| pickle.get(key));
        assert!(keys.eq((0..1001).map(Value::Int)));
        assert!(matches!(items("shared"), [first, second, third] if first == second && second != third));
        assert_eq!(items("cycle"), [field("cycle")]);
        assert_eq!(pickle.get(pickle.field(field("ordered"), "a").unwrap()), Value::Int(1));
        let object = show(&pickle, field("object"), 4);
        assert!(object.contains("argparse.Namespace") && object.ends_with("{'rate': 2}"), "{object}");
        if protocol >= 4 {
            assert_eq!(show(&pickle, field("new in 4"), 4), "(Bytes([0, 255]) {7} {8})");
        }
    }
}

#[test]
fn calls_and_rare_instructions_are_kept_as_data() {
    let programs: [(&[u8], &str); 10] = [
        (b"cos\nsystem\n(S'echo'\ntR.", "os.system('echo')"),
        (b"(K\x01im\nC\n.", "m.C(1)"),
        (b"(cm\nC\nK\x01o.", "m.C(1)"),
        (b"cm\nC\n)}K\x01K\x02s\x92.", "m.C(){1: 2}"),
        (b"Pkey\nK\x05Q\x86.", "(persistent 'key' persistent 5)"),
        (b"S'a\\n\\x41\\''\nU\x01\xff\x86.", "('a\nA'' Bytes([255]))"),
        (b"K\x012(K\x021(0\x86.", "(1 1)"),
        (b"\x83\x01\x01.", "Extension(257)"),
        (b"\x96\x01\0\0\0\0\0\0\0a.", "Bytes([97])"),
        (b"\x8a\x09\x05\0\0\0\0\0\0\0\0.", "5"),
    ];
    for (bytes, expected) in programs {
        assert_eq!(shown(bytes), Ok((expected.into(), bytes.len())));
    }
}

#[test]
fn a_declared_length_is_not_believed() {
    assert_eq!(shown(b"\x8e\0\0\0\0\0\x01\0\0abc"), Err(Error::Truncated { needed: 9 + (1 << 40) }));
    assert!(matches!(shown(b"Nr\xff\xff\xff\xff."), Err(Error::Corrupt { offset: 1, .. })));
}

#[test]
fn corruption_is_placed() {
    for (bytes, place) in
        [(&b"N\xff"[..], 1), (b".", 0), (b"Nq\x05h\x04.", 3), (b"NNa.", 2), (b"}(Nu.", 3), (b"\x80\x06", 0)]
    {
        assert!(matches!(shown(bytes), Err(Error::Corrupt { offset, .. }) if offset == place), "{bytes:?}");
    }
}

#[test]
fn deep_nesting_needs_no_stack() {
    let bytes = [b"N".as_slice(), &[0x85; 1_000_000], b"."].concat();
    assert_eq!(shown(&bytes), Ok(("((((…))))".into(), bytes.len())));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_prefix_is_truncated_and_not_corrupt(bytes in sample::select(&WRITTEN), cut: sample::Index) {
        let cut = cut.index(bytes.len());
        let error = pickle::read(&bytes[..cut]).unwrap_err();
        let is_right = matches!(error, Error::Truncated { needed } if (cut + 1..=bytes.len()).contains(&(needed as usize)));
        prop_assert!(is_right, "{error}");
    }

    /// The padding puts the border between two pieces anywhere in the pickle.
    #[test]
    fn damage_reads_the_same_whole_and_in_pieces(
        bytes in sample::select(&WRITTEN).prop_flat_map(damaged),
        padding in 56_000..66_000_u32,
    ) {
        let bytes = [b"B".as_slice(), &padding.to_le_bytes(), &vec![0; padding as usize], b"0", &bytes].concat();
        let in_pieces = pickle::read_from(bytes.as_slice()).unwrap();
        prop_assert_eq!(in_pieces.map(|(pickle, used)| (show(&pickle, pickle.root(), 4), used)), shown(&bytes));
    }

    #[test]
    fn any_program_gives_a_value_or_a_place(body in vec(sample::select(&b"NNN)]]}}((012aestuldboQR\x81\x85\x86\x8f\x90\x91\x92\x93\x94h\0K"[..]), 0..24)) {
        let bytes = [b"NN(N", body.as_slice(), b"."].concat();
        match shown(&bytes) {
            Ok((_, used)) => prop_assert_eq!(used, bytes.len()),
            Err(Error::Corrupt { offset, .. }) => prop_assert!(offset < bytes.len()),
            Err(error) => prop_assert_eq!(error, Error::Truncated { needed: bytes.len() as u64 + 1 }),
        }
    }
}
