//! Reads inputs and writes outputs. The path `-` is the standard stream.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use memmap2::{Mmap, MmapOptions};
use sheaf_core::limits;

use crate::Error;

/// The bytes of an input.
pub(crate) enum Contents {
    Owned(Vec<u8>),
    Mapped(Mmap),
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Mapped(map) => map,
        }
    }
}

pub(crate) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(crate) fn read(path: &Path) -> io::Result<Contents> {
    // Below this size a copy is cheaper than a mapping. Pipes have size 0.
    const MIN_MAPPED: u64 = 128 << 10;
    if is_standard_stream(path) {
        return copy(io::stdin().lock(), 0);
    }
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size < MIN_MAPPED {
        return copy(file, size as usize);
    }
    // SAFETY: like any compiler, Sheaf relies on nobody changing its input while it runs.
    unsafe { MmapOptions::new().populate().map(&file) }.map(Contents::Mapped)
}

/// Stops an endless stream one byte past the limit, which the readers then report.
fn copy(stream: impl Read, expected_size: usize) -> io::Result<Contents> {
    let mut bytes = Vec::with_capacity(expected_size + 1);
    let mut stream = stream.take(limits::INPUT_BYTES as u64 + 1);
    stream.read_to_end(&mut bytes)?;
    Ok(Contents::Owned(bytes))
}

/// Writes a file whole or not at all: one that exists stays as it was if this fails.
pub fn write_file(path: impl AsRef<Path>, bytes: &[u8]) -> Result<(), Error> {
    let path = path.as_ref();
    write(path, bytes).map_err(|error| Error::about(path.display(), "cannot write", error))
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_standard_stream(path) {
        let mut stdout = io::stdout().lock();
        return stdout.write_all(bytes).and_then(|()| stdout.flush());
    }
    match fs::metadata(path) {
        // A device, a pipe or an open descriptor is a stream, which must not be replaced.
        Ok(existing) if !existing.is_file() || names_descriptor(path) => {
            File::options().append(true).open(path)?.write_all(bytes)
        }
        Ok(_) if path.is_symlink() => replace(&path.canonicalize()?, bytes),
        _ => replace(path, bytes),
    }
}

fn names_descriptor(path: &Path) -> bool {
    let prefixes = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];
    prefixes.iter().any(|prefix| path.starts_with(prefix))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut draft = tempfile::Builder::new()
        .prefix(".sheaf")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        // The draft's random name would only confuse.
        .map_err(|error| io::Error::from(error.kind()))?;
    draft.as_file_mut().write_all(bytes)?;
    draft.persist(path).map(drop).map_err(|it| it.error)
}
