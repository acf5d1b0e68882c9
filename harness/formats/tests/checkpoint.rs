//! The checkpoint readers, on files that are made here and on damaged copies of the suite's.

use std::{
    fs,
    io::{self, Cursor, Read, Seek, SeekFrom},
    sync::LazyLock,
};

use memspec_formats::checkpoint::{self, Contents, Error, Index, Remark, Role};
use proptest::{collection::vec, prelude::*, sample, test_runner::RngSeed};
use serde_json::{Value, json};

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../cases/checkpoints/files");

/// Whole files that PyTorch, safetensors and gguf wrote.
static SAMPLES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let names = "conv.pt conv-legacy.pt conv-deflated.pt conv.safetensors module.pt training.ckpt sparse.pt \
                 quantized.pt rare.pt blocks.gguf blocks-big-endian.gguf exported/tied.pt2 exported/subclass.pt2 \
                 pickled/protocol-2.pkl pickled/protocol-5.pkl bitsandbytes/nf4-in-bfloat16.safetensors \
                 arrays/weight.npy arrays/plain.npz";
    names.split(' ').map(sample).collect()
});

fn sample(name: &str) -> Vec<u8> {
    fs::read(format!("{FILES}/{name}")).unwrap()
}

fn read(bytes: &[u8]) -> Result<Contents, Error> {
    checkpoint::read(&mut Cursor::new(bytes))
}

#[track_caller]
fn assert_refused(bytes: &[u8], cause: &str) {
    let message = read(bytes).unwrap_err().to_string();
    assert!(message.contains(cause), "`{message}` does not say `{cause}`");
}

fn safetensors(header: &Value, data: usize) -> Vec<u8> {
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![0; data]].concat()
}

/// Version 2, with no metadata. A tensor is its row's length, its type and its offset.
fn gguf(tensors: &[(u64, u32, u64)], data: usize) -> Vec<u8> {
    let mut file = [*b"GGUF\x02\0\0\0", (tensors.len() as u64).to_le_bytes(), [0; 8]].concat();
    for (name, (length, kind, offset)) in (b'a'..).zip(tensors) {
        let name = [1, 0, 0, 0, 0, 0, 0, 0, name, 1, 0, 0, 0];
        file.extend([&name[..], &length.to_le_bytes(), &kind.to_le_bytes(), &offset.to_le_bytes()].concat());
    }
    file.resize(file.len().next_multiple_of(32) + data, 0);
    file
}

/// The older torch.save, around the opcodes of one object.
fn legacy(object: &[u8], data: usize) -> Vec<u8> {
    [b"L119547037146038801333356L\n.I1001\n.}.", object, b".].", &vec![0; data]].concat()
}

/// The opcodes of a float32 vector on a storage of four elements.
fn vector(offset: i64, length: i64) -> Vec<u8> {
    let storage = "(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nI4\nNtQ";
    format!("ctorch._utils\n_rebuild_tensor_v2\n({storage}I{offset}\n(I{length}\nt(I1\ntI00\n}}tR").into()
}

/// The pickle in one of the suite's archives, taken out so that no checksum guards it.
fn bare_pickle(name: &str) -> Vec<u8> {
    let archive = sample(name);
    // It is the first record, and PyTorch aligns records to 64 bytes.
    let (_, length) = memspec_formats::pickle::read(&archive[64..]).unwrap();
    archive[64..][..length - 1].into()
}

/// Seeded, unless PROPTEST_RNG_SEED or PROPTEST_CASES asks for another run.
fn config() -> ProptestConfig {
    let asked = ProptestConfig::default();
    ProptestConfig {
        cases: if std::env::var_os("PROPTEST_CASES").is_some() { asked.cases } else { 3000 },
        rng_seed: if asked.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { asked.rng_seed },
        failure_persistence: None,
        ..asked
    }
}

fn damaged(files: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let patch = prop_oneof![vec(any::<u8>(), 1..3), vec(Just(0xff), 1..9), vec(Just(0), 1..9)];
    (any::<sample::Index>(), vec((any::<sample::Index>(), patch), 1..4)).prop_map(move |(file, patches)| {
        let mut file = file.get(&files).clone();
        for (at, patch) in patches {
            let at = at.index(file.len());
            file[at..].iter_mut().zip(patch).for_each(|(byte, new)| *byte = new);
        }
        file
    })
}

fn assert_sound(bytes: &[u8]) {
    let contents = match read(bytes) {
        Ok(contents) => contents,
        Err(Error::Io(error)) => panic!("the reading is blamed for the file's fault: {error}"),
        Err(_) => return,
    };
    assert!(contents.storages.iter().sum::<u64>() <= bytes.len() as u64);
    for tensor in contents.tensors {
        assert!(tensor.view.storage < contents.storages.len());
        assert_eq!(tensor.nelement, tensor.view.shape.iter().fold(1_u64, |product, &size| product.wrapping_mul(size)));
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_damaged_file_is_refused_or_sound(file in damaged(SAMPLES.clone())) {
        assert_sound(&file);
    }

    #[test]
    fn a_damaged_pickle_is_refused_or_sound(
        pickle in damaged(["module.pt", "sparse.pt", "quantized.pt", "rare.pt"].map(bare_pickle).into()),
    ) {
        assert_sound(&legacy(&pickle, 4096));
    }

    #[test]
    fn a_damaged_graph_is_refused_or_bounded(file in damaged(vec![sample("graphs/inside.onnx")])) {
        match read(&file) {
            Ok(contents) if contents.external.is_empty() => {
                prop_assert!(contents.storages.iter().sum::<u64>() <= 8 * file.len() as u64);
            }
            outcome => prop_assert!(!matches!(outcome, Err(Error::Io(_)))),
        }
    }

    #[test]
    fn a_damaged_index_stays_in_its_folder(text in damaged(vec![sample("sharded/model.safetensors.index.json")])) {
        let mut shards = Index::read(&text[..]).map(|index| index.weight_map).unwrap_or_default().into_values();
        prop_assert!(shards.all(|shard| !shard.starts_with('/') && !shard.starts_with("../")));
    }

    #[test]
    fn a_file_that_lost_its_end_is_refused(file: sample::Index, length: sample::Index) {
        let file = file.get(&SAMPLES);
        // GGUF pads its last tensor.
        let padding = if file.starts_with(b"GGUF") { 12 } else { 0 };
        let message = read(&file[..1 + length.index(file.len() - padding - 1)]).unwrap_err().to_string();
        prop_assert!(message.contains("cut short"), "{message}");
    }

    #[test]
    fn safetensors_are_read_as_they_were_written(shapes in vec(vec(0..5_u64, 0..4), 0..12)) {
        let (mut header, mut sizes) = (json!({"__metadata__": {"format": "pt"}}), Vec::new());
        for (at, shape) in shapes.iter().enumerate() {
            let (start, size) = (sizes.iter().sum::<u64>(), 2 * shape.iter().product::<u64>());
            let entry = json!({"dtype": "BF16", "shape": shape, "data_offsets": [start, start + size]});
            header[format!("{at:02}")] = entry;
            sizes.push(size);
        }
        let contents = read(&safetensors(&header, sizes.iter().sum::<u64>() as usize)).unwrap();
        prop_assert_eq!(contents.storages, sizes);
        prop_assert_eq!(Vec::from_iter(contents.tensors.into_iter().map(|tensor| tensor.view.shape)), shapes);
    }
}

#[test]
fn the_wrong_kind_of_file_is_named() {
    let tar = [&[b'a'; 257][..], b"ustar"].concat();
    let table: [(&[u8], _); 7] = [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><title>401</title>", "web page"),
        (b"\x80\x04}\x8c\x08segments\x94]\x94s.", "memspec replay"),
        (b"\x89HDF\r\n\x1a\n\0\0\0\0\0\0\0\0", "HDF5"),
        (&tar, "tar archive"),
        (b"GGUF\x01\0\0\0\0\0\0\0\0\0\0\0", "version 1"),
    ];
    table.into_iter().for_each(|(bytes, cause)| assert_refused(bytes, cause));
}

#[test]
fn sizes_that_contradict_the_file_are_named() {
    let tensor = |shape: Value, from, to| json!({"w": {"dtype": "F32", "shape": shape, "data_offsets": [from, to]}});
    assert_refused(&safetensors(&tensor(json!([3]), 0, 8), 8), "`w` has 8 bytes");
    assert_refused(&safetensors(&tensor(json!([2]), 4, 12), 12), "should start at 0");
    assert_refused(&safetensors(&tensor(json!([2]), 0, 8), 11), "3 bytes at its end");
    assert_refused(&safetensors(&tensor(json!([1_u64 << 40, 1_u64 << 40]), 0, 8), 8), "overflows");
    assert_refused(&safetensors(&tensor(json!([-2]), 0, 8), 8), "`w` has a bad entry");
    assert_refused(b"\xff\xff\xff\xff\0\0\0\0{}", "needs at least 4294967303");
    assert_refused(&gguf(&[(16, 0, 0), (8, 0, 32)], 64), "`a` overlaps");
    assert_refused(&gguf(&[(33, 2, 0)], 64), "whole Q4_0 blocks");
    assert_refused(&[&b"GGUF\x03\0\0\0"[..], &[0x7f; 16]].concat(), "cut short");
    assert_refused(&legacy(&vector(1, 4), 24), "past the end of its storage");
    assert_refused(&legacy(&vector(0, -4), 24), "no valid storage, offset, shape and strides");

    let mut archive = sample("conv.pt");
    let name = archive.windows(6).position(|bytes| bytes == b"weight").unwrap();
    archive[name] = b'h';
    assert_refused(&archive, "checksum");
}

#[test]
fn an_index_may_not_leave_its_folder() {
    for shard in ["../model.bin", "/model.bin", "a/../../model.bin", "C:model.bin", "..\\model.bin"] {
        let error = Index::read(json!({"weight_map": {"w": shard}}).to_string().as_bytes()).unwrap_err();
        assert!(error.to_string().contains("outside"), "{shard}");
    }
}

#[test]
fn dtypes_that_are_not_known_yet_are_sized() {
    let header = json!({"w": {"dtype": "F3_E1M1", "shape": [16], "data_offsets": [0, 6]}});
    let tensor = &read(&safetensors(&header, 6)).unwrap().tensors[0];
    assert_eq!((&*tensor.view.dtype, tensor.nelement, tensor.nbytes), ("F3_E1M1", 16, 6));

    let contents = read(&gguf(&[(256, 99, 0), (32, 9, 96)], 96 + 36)).unwrap();
    assert_eq!((contents.storages, contents.remarks), (vec![96, 36], vec![Remark::UnknownType("a".into())]));
}

#[test]
fn tensors_have_their_names_and_roles() {
    let listed = |file| Vec::from_iter(read(&sample(file)).unwrap().tensors.into_iter().map(|it| (it.name, it.role)));
    let module = listed("module.pt");
    assert_eq!(module[..2], [("0.weight".into(), Role::Parameter), ("1.weight".into(), Role::Fixed)]);
    assert_eq!(module[3], ("1.running_mean".into(), Role::Fixed));
    let training = listed("training.ckpt");
    assert_eq!(training[6], ("model.2.weight".into(), Role::Unknown));
    assert_eq!(training[8], ("optimizer.state.0.exp_avg".into(), Role::OptimizerState));
    let sparse = Vec::from_iter(listed("sparse.pt").into_iter().map(|(name, _)| name));
    assert_eq!(sparse, ["coo.indices", "coo.values", "csr.compressed_indices", "csr.indices", "csr.values"]);
}

#[test]
fn cycles_nesting_and_sharing_cost_only_their_length() {
    let in_itself = [b"]q\x00h\x00a", &vector(0, 4)[..], b"a"].concat();
    let deep = [vector(0, 4), vec![0x85; 200_000]].concat();
    // Each level holds the one below twice, so there are 2^200 paths to the tensor.
    let doubled = [vector(0, 4), b"\x85".into(), b"2\x86".repeat(200)].concat();
    for object in [in_itself, deep, doubled] {
        let tensors = read(&legacy(&object, 24)).unwrap().tensors;
        assert_eq!((tensors.len(), tensors[0].nbytes), (1, 16));
        assert!(tensors[0].name.len() < 1024);
    }
}

/// A header, and then zeros that are made only as they are read.
struct Hollow {
    header: Vec<u8>,
    length: u64,
    position: u64,
    served: usize,
}

impl Read for Hollow {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let rest = self.header.get(self.position as usize..).unwrap_or_default();
        let count = rest.chain(io::repeat(0)).take(self.length - self.position).read(buffer)?;
        (self.position, self.served) = (self.position + count as u64, self.served + count);
        Ok(count)
    }
}

impl Seek for Hollow {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::End(offset) => self.length.saturating_add_signed(offset),
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
        };
        Ok(self.position)
    }
}

#[test]
fn little_is_read_of_a_huge_file() {
    const DATA: u64 = 100_000_000_000;
    let headers = [
        (safetensors(&json!({"w": {"dtype": "U8", "shape": [DATA], "data_offsets": [0, DATA]}}), 0), Some(DATA)),
        (gguf(&[(DATA, 24, 0)], 0), Some(DATA)),
        (legacy(&vector(0, 4), 0), Some(16)),
        (sample("conv.pt")[..100].into(), None),
    ];
    for (header, nbytes) in headers {
        let mut file = Hollow { length: header.len() as u64 + DATA, header, position: 0, served: 0 };
        assert_eq!(checkpoint::read(&mut file).ok().map(|contents| contents.storages[0]), nbytes);
        assert!(file.served < 2 << 20, "{} bytes were read", file.served);
    }
}
