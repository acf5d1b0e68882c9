//! HDF5 marks a file as in use when it opens it for writing, and takes the mark off again. That is not worth a copy.

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// Whether these are superblocks that differ only in their file consistency flags, and in the checksum over those.
pub fn differ_only_in_mark(old: &[u8], new: &[u8]) -> bool {
    let (flags, checksum) = match old.strip_prefix(SIGNATURE) {
        Some([0 | 1, ..]) => (20, 0..0),
        Some(&[2 | 3, address_size, ..]) => {
            let after_addresses = 12 + 4 * usize::from(address_size);
            (11, after_addresses..after_addresses + 4)
        }
        _ => return false,
    };
    old.len() == new.len() && (0..old.len()).all(|at| old[at] == new[at] || at == flags || checksum.contains(&at))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The places that HDF5 was seen to change as it opened and closed a file, and those of the file's length.
    #[test]
    fn the_mark_is_no_change_and_a_new_length_is_one() {
        for (start, length, mark, file_length) in [([0, 0], 96, &[20][..], 41), ([3, 8], 48, &[11, 44, 45, 46, 47], 29)]
        {
            let mut old = [SIGNATURE, &start].concat();
            old.resize(length, 0);
            let mut new = old.clone();
            mark.iter().for_each(|&at| new[at] = 1);
            assert!(differ_only_in_mark(&old, &new));
            assert!(!differ_only_in_mark(&old[1..], &new[1..]));
            new[file_length] = 1;
            assert!(!differ_only_in_mark(&old, &new));
        }
    }
}
