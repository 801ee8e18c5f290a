//! Output files, which replace the old ones only when all are complete, and never replace an input.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::TempPath;

use super::signals::with_unfinished;
use crate::command::{Failure, InFile};

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

/// A regular file's identity, whatever path leads to it.
fn identity(path: &Path) -> Option<Handle> {
    // Opening a named pipe would wait for its other end.
    path.is_file().then(|| Handle::from_path(path).ok()).flatten()
}

/// The identity of a standard stream that is a regular file.
fn redirected(stream: io::Result<Handle>) -> Option<Handle> {
    stream.ok().filter(|stream| stream.as_file().metadata().is_ok_and(|file| file.is_file()))
}

/// Where a file of this name is made. A symbolic link stays one, even if its target is new.
fn target_of(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let folder =
            path.parent().and_then(|folder| folder.canonicalize().ok()).filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| io::Error::other("its folder does not exist"))?;
        match path.read_link() {
            Ok(link) => path = folder.join(link),
            Err(_) => return Ok(folder.join(path.file_name().unwrap_or_default())),
        }
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// The files of one command, so that no output takes the place of another file in use.
pub struct Files {
    inputs: HashSet<PathBuf>,
    targets: HashSet<PathBuf>,
    /// Outputs that exist already, and standard output.
    written: HashSet<Handle>,
}

impl Files {
    /// `inputs` are all that the command reads, with `-` for standard input.
    pub fn reading(inputs: impl Iterator<Item = PathBuf>) -> Result<Self, Failure> {
        let mut files = Self { inputs: inputs.collect(), targets: HashSet::new(), written: HashSet::new() };
        if let Some(stdout) = redirected(Handle::stdout()) {
            files.claim(stdout).map_err(|error| format!("standard output: {error}"))?;
        }
        Ok(files)
    }

    fn claim(&mut self, file: Handle) -> Result<(), String> {
        let read = |input: &Path| if input == "-" { redirected(Handle::stdin()) } else { identity(input) };
        if let Some(input) = self.inputs.iter().find(|input| read(input).as_ref() == Some(&file)) {
            return Err(format!(
                "it is the input {}, which would be lost; write to another file",
                input.display()
            ));
        }
        self.written.insert(file).then_some(()).ok_or_else(Self::taken)
    }

    fn taken() -> String {
        "another output goes to the same file".into()
    }

    /// Keeps other outputs from a file that the library writes, and that from the inputs.
    pub fn reserve(&mut self, path: &Path) -> Result<(), Failure> {
        self.target(path).map(drop).in_file(path)
    }

    fn target(&mut self, path: &Path) -> Result<PathBuf, Failure> {
        identity(path).map(|file| self.claim(file)).transpose()?;
        if path.metadata().is_ok_and(|old| old.permissions().readonly()) {
            return Err("the file is read-only".into());
        }
        let target = target_of(path)?;
        Ok(self.targets.insert(target.clone()).then_some(target).ok_or_else(Self::taken)?)
    }

    pub fn create<'a>(&mut self, path: &'a Path) -> Result<Pending<'a>, Failure> {
        self.try_create(path).in_file(path)
    }

    fn try_create<'a>(&mut self, path: &'a Path) -> Result<Pending<'a>, Failure> {
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok(Pending { path, file: BufWriter::new(File::create(path)?), replacement: None });
        }
        let target = self.target(path)?;
        let (file, temporary) = with_unfinished(|unfinished| {
            let folder = target.parent().unwrap_or(&target);
            let made = tempfile::Builder::new()
                .prefix(".mathblocks-")
                .make_in(folder, |path| File::create_new(path));
            made.inspect(|file| unfinished.push(file.path().into()))
        })??
        .into_parts();
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        Ok(Pending { path, file: BufWriter::new(file), replacement: Some((temporary, target)) })
    }
}

/// Dropped without [`commit`], it leaves the old file as it was.
pub struct Pending<'a> {
    pub path: &'a Path,
    file: BufWriter<File>,
    /// Where it is written, and where it goes. A pipe or a device is written directly.
    replacement: Option<(TempPath, PathBuf)>,
}

/// Puts the files in place, once they and standard output are written in full.
pub fn commit<'a>(
    files: impl IntoIterator<Item = Pending<'a>>,
    stdout: &mut impl Write,
) -> Result<(), Failure> {
    let mut complete = Vec::new();
    for Pending { path, file, replacement } in files {
        let file = file.into_inner().in_file(path)?;
        if let Some(replacement) = replacement {
            file.sync_all().in_file(path)?;
            complete.push((path, replacement));
        }
    }
    stdout.flush()?;
    if complete.is_empty() {
        return Ok(());
    }
    with_unfinished(|_| {
        complete
            .into_iter()
            .try_for_each(|(path, (temporary, target))| temporary.persist(target).in_file(path))
    })?
}

impl Write for Pending<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
