//! The two containers of torch.save, which keep the storages outside the pickle, and the pickle that has them inside.

use super::{
    Contents, Error, Extra, Format, Result, Role, bitsandbytes,
    budget::{Budget, Skimmed},
    export, numpy, objects, require_length, sniff,
    window::Window,
    zip::{self, Archive},
};
use crate::pickle;

pub(super) fn read_zip(file: Window) -> Result<Contents> {
    let mut contents = Contents::new(Format::TorchZip);
    let archives = zip::split(file)?;
    if archives.len() > 1 {
        contents.format = Format::Distributed;
        for (number, archive) in archives.into_iter().enumerate() {
            add_archive(Archive::open(archive)?, &mut contents, &number.to_string(), Role::Unknown)?;
        }
        return Ok(contents);
    }
    let archive = Archive::open(file)?;
    if !archive.arrays.is_empty() {
        return numpy::read_archive(archive);
    }
    if export::is_export(&archive) {
        return export::read(archive);
    }
    add_archive(archive, &mut contents, "", Role::Unknown)?;
    Ok(contents)
}

/// The storages of `data.pkl` are `data/0`, `data/1` and so on. The saved object is given `name` and `role`.
pub(super) fn add_archive(mut archive: Archive, contents: &mut Contents, name: &str, role: Role) -> Result<()> {
    if !archive.has("data.pkl") {
        return Err(Error::Foreign("this is a zip archive that none of torch.save, torch.export and np.savez wrote"));
    }
    let (first, mut records) = (contents.tensors.len(), Vec::new());
    // Only TorchScript has constants.
    for part in ["data", "constants"] {
        let Ok(record) = archive.claim(&format!("{part}.pkl")) else { continue };
        let pickle = archive.skim(record, &mut contents.budget)?;
        for (key, storage) in objects::gather(&pickle, contents, name, role)? {
            let (path, nbytes) = (format!("{part}/{key}"), contents.storages[storage]);
            let record = archive.claim(&path)?;
            if record.size() < nbytes {
                let size = record.size();
                return Err(Error::Corrupt(format!("the storage `{path:.200}` has {size} bytes and needs {nbytes}")));
            }
            records.push((storage, record));
        }
    }
    bitsandbytes::read_states(contents, first, |storage| {
        let at = records.binary_search_by_key(&storage, |&(storage, _)| storage).ok()?;
        archive.window(records[at].1).ok()?
    });
    archive.close(&mut contents.extras);
    Ok(())
}

/// Five pickles, of which the fourth is the saved object, and then each storage after a count of 8 bytes.
pub(super) fn read_legacy(mut file: Window) -> Result<Contents> {
    let mut contents = Contents::new(Format::TorchLegacy);
    for number in 1..=5 {
        let pickle = next_pickle(&mut file, &mut contents.budget)?;
        if number == 4 {
            objects::gather(&pickle, &mut contents, "", Role::Unknown)?;
        } else {
            contents.extras.add(Extra::Metadata, "", pickle.length);
        }
    }
    contents.extras.add(Extra::Metadata, "", 8 * contents.storages.len() as u64);
    let after = |start: u64, &nbytes| start.saturating_add(8).saturating_add(nbytes);
    require_length(file.length, contents.storages.iter().fold(file.position, after))?;
    Ok(contents)
}

/// What `pickle.dump` wrote, in one call or in several. The later pickles are numbered from 1.
pub(super) fn read_pickles(mut file: Window) -> Result<Contents> {
    const NO_TENSORS: &str = "this is a pickle with no tensors; for a memory snapshot, use `memspec replay`";
    let is_like_snapshot = file.peek(sniff::LENGTH)?.windows(8).any(|word| word == b"segments");
    let (mut contents, mut name, mut count) = (Contents::new(Format::Pickle), String::new(), 0);
    while sniff::is_pickle(&file.peek(sniff::LENGTH)?) {
        let pickle = match next_pickle(&mut file, &mut contents.budget) {
            Err(Error::HeaderTooLarge | Error::PickleTooLarge) if is_like_snapshot => Err(Error::Foreign(NO_TENSORS)),
            outcome => outcome,
        }?;
        if !objects::gather(&pickle, &mut contents, &name, Role::Unknown)?.is_empty() {
            return Err(Error::Foreign("this pickle's storages are elsewhere; name the archive that it came from"));
        }
        count += 1;
        name = count.to_string();
    }
    let has_data = !contents.storages.is_empty() || contents.extras.0.contains_key(&Extra::Numpy);
    if has_data || !contents.remarks.is_empty() { Ok(contents) } else { Err(Error::Foreign(NO_TENSORS)) }
}

pub(super) fn next_pickle(file: &mut Window, budget: &mut Budget) -> Result<Skimmed> {
    let start = file.position;
    let pickle = budget.skim(file, Window::skip).map_err(|error| match error {
        Error::Pickle(pickle::Error::Truncated { needed }) => {
            Error::Truncated { length: file.length, needed: start.saturating_add(needed) }
        }
        error => error,
    })?;
    file.position = start + pickle.length;
    Ok(pickle)
}
