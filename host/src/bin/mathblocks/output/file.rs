//! An output file that replaces the old one only when it is complete.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// Dropped without [`commit`](Self::commit), it leaves the old file as it was.
pub struct Pending {
    file: BufWriter<File>,
    /// Where it is written, and where it goes. A pipe or a device is written directly.
    paths: Option<(TempPath, PathBuf)>,
}

impl Pending {
    pub fn create(path: &Path) -> io::Result<Self> {
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok(Self { file: BufWriter::new(File::create(path)?), paths: None });
        }
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::other("the file is read-only"));
        }
        // A symbolic link stays one.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| io::Error::other("its folder does not exist"))?;
        let temporary =
            tempfile::Builder::new().prefix(".mathblocks-").make_in(folder, |path| File::create_new(path))?;
        let (file, temporary) = temporary.into_parts();
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { file: BufWriter::new(file), paths: Some((temporary, target)) })
    }

    pub fn commit(self) -> io::Result<()> {
        let file = self.file.into_inner()?;
        let Some((temporary, target)) = self.paths else { return Ok(()) };
        file.sync_all()?;
        drop(file);
        Ok(temporary.persist(target)?)
    }
}

impl Write for Pending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
