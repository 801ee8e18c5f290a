//! Which versions of its dependencies the shim gets.

use std::fs;
use std::path::{Path, PathBuf};

use super::files::write_if_changed;
use super::{Build, io_error, output_of};
use crate::Error;

/// The user's project, whose lock file and sources the shim follows.
pub struct Project {
    pub directory: PathBuf,
    lock_file: Option<PathBuf>,
}

impl Project {
    /// The nearest directory with a lock file, in or above the first of these places that has one.
    /// The shim's own does not count.
    pub fn around(places: &[&Path], shim: &Path) -> Self {
        let mut candidates = places.iter().flat_map(|place| place.ancestors()).filter(|&above| above != shim);
        match candidates.find(|directory| directory.join("Cargo.lock").is_file()) {
            Some(found) => Self { directory: found.into(), lock_file: Some(found.join("Cargo.lock")) },
            None => Self { directory: places[0].into(), lock_file: None },
        }
    }

    pub fn without_lock_file(&self) -> Self {
        Self { directory: self.directory.clone(), lock_file: None }
    }

    /// Writes the shim's lock file. It has the project's versions, and otherwise the newest on this machine.
    pub fn resolve(&self, build: &Build) -> Result<(), Error> {
        let versions = match &self.lock_file {
            Some(path) => fs::read_to_string(path).map_err(io_error("read", path))?,
            None => "version = 4\n".into(),
        };
        write_if_changed(&build.directory.join("Cargo.lock"), &versions)?;
        // Offline, this only fits the lock file to the shim and checks that every crate is at hand.
        match output_of(&mut build.cargo(self, "fetch")) {
            Err(Error::Compile(output)) => Err(Error::Dependencies(output)),
            other => other.map(drop),
        }
    }
}
