//! Compiled kernels on disk, so that a process need not compile what an earlier one has.
//!
//! A file is named by the hash of all that decides its content, and ends with a checksum that covers the
//! name too. It appears whole, by renaming. Any failure only means that the kernel is compiled again.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use blake3::{Hash, OUT_LEN};

use crate::{Error, Result};

const DEFAULT_MIB: u64 = 512;
const EXTENSION: &str = "mathblocks-kernel";
/// A file's time is that of its last use, to within this.
const TIME_STEP: Duration = Duration::from_secs(3600);

pub struct KernelCache {
    directory: PathBuf,
    max_bytes: u64,
}

/// The key of what a driver makes of `ptx` for a device.
pub fn key(ptx: &str, compiler: &str) -> Hash {
    blake3::Hasher::new().update(compiler.as_bytes()).update(&[0]).update(ptx.as_bytes()).finalize()
}

impl KernelCache {
    /// The cache that `MATHBLOCKS_CACHE_DIR` and `MATHBLOCKS_CACHE_MIB` describe, unless it has no room or no place.
    pub fn from_environment() -> Result<Option<Self>> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let mib = variable("MATHBLOCKS_CACHE_MIB").map_or(Ok(DEFAULT_MIB), |text| {
            let unfit =
                || Error::malformed(format!("MATHBLOCKS_CACHE_MIB must be a whole number, not {text:?}"));
            text.to_str().and_then(|text| text.trim().parse().ok()).ok_or_else(unfit)
        })?;
        let usual = || {
            let root = variable("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
            Some(root.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("mathblocks/kernels"))
        };
        let directory = variable("MATHBLOCKS_CACHE_DIR").map(PathBuf::from).or_else(usual);
        Ok(directory
            .filter(|_| mib > 0)
            .map(|directory| Self { directory, max_bytes: mib.saturating_mul(1 << 20) }))
    }

    fn path(&self, key: &Hash) -> PathBuf {
        self.directory.join(key.to_hex().as_str()).with_extension(EXTENSION)
    }

    /// The image with this key, if it is there and whole.
    pub fn get(&self, key: &Hash) -> Option<Vec<u8>> {
        let path = self.path(key);
        let metadata =
            fs::metadata(&path).ok().filter(|file| file.is_file() && file.len() <= self.max_bytes)?;
        let mut image = fs::read(&path).ok()?;
        let checksum = image.split_off(image.len().checked_sub(OUT_LEN)?);
        if metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > TIME_STEP)) {
            drop(File::open(&path).and_then(|file| file.set_modified(SystemTime::now())));
        }
        (blake3::keyed_hash(key.as_bytes(), &image) == *checksum).then_some(image)
    }

    /// Keeps an image if it can, and then removes the longest unused until the rest fit.
    pub fn put(&self, key: &Hash, image: &[u8]) {
        drop(self.write(key, image));
        drop(self.trim());
    }

    fn write(&self, key: &Hash, image: &[u8]) -> io::Result<()> {
        create_private(&self.directory)?;
        // With our extension, a file that a killed process leaves behind is trimmed like any other.
        let mut file =
            tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(&self.directory)?;
        file.write_all(image)?;
        file.write_all(blake3::keyed_hash(key.as_bytes(), image).as_bytes())?;
        file.persist(self.path(key)).map(drop).map_err(|failure| failure.error)
    }

    fn trim(&self) -> io::Result<()> {
        let ours = |entry: io::Result<fs::DirEntry>| {
            let path = entry.ok()?.path();
            let metadata =
                path.extension().filter(|&found| found == EXTENSION).and_then(|_| path.metadata().ok())?;
            Some((metadata.modified().ok()?, metadata.len(), path))
        };
        let mut files = Vec::from_iter(fs::read_dir(&self.directory)?.filter_map(ours));
        files.sort_unstable();
        let mut total = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            total += bytes;
            if total > self.max_bytes {
                drop(fs::remove_file(path));
            }
        }
        Ok(())
    }
}

/// The files are code that will run, so nobody else may write them.
fn create_private(directory: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache(directory: &tempfile::TempDir, max_bytes: u64) -> KernelCache {
        KernelCache { directory: directory.path().join("kernels"), max_bytes }
    }

    #[test]
    fn an_image_comes_back_only_whole_and_under_its_own_key() {
        let directory = tempfile::tempdir().unwrap();
        let cache = cache(&directory, 1000);
        let [own, other] = ["driver 1", "driver 2"].map(|compiler| key("ptx", compiler));
        cache.put(&own, b"image");
        assert_eq!((cache.get(&own), cache.get(&other)), (Some(b"image".to_vec()), None));

        let whole = fs::read(cache.path(&own)).unwrap();
        fs::write(cache.path(&other), &whole).unwrap();
        assert_eq!(cache.get(&other), None);
        for k in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[k] ^= 1;
            for damaged in [&flipped[..], &whole[..k]] {
                fs::write(cache.path(&own), damaged).unwrap();
                assert_eq!(cache.get(&own), None);
            }
        }
        cache.put(&own, b"image");
        assert!(cache.get(&own).is_some());
    }

    #[test]
    fn the_longest_unused_go_first_and_other_files_stay() {
        let directory = tempfile::tempdir().unwrap();
        let cache = cache(&directory, 3 * 132);
        let keys = ["a", "b", "c", "d"].map(|ptx| key(ptx, ""));
        for (key, days) in keys.iter().zip([3, 2, 1]) {
            cache.put(key, &[0; 100]);
            let time = SystemTime::now() - days * 24 * TIME_STEP;
            File::open(cache.path(key)).unwrap().set_modified(time).unwrap();
        }
        fs::write(cache.directory.join("notes.txt"), [0; 1000]).unwrap();
        cache.get(&keys[0]).unwrap();
        cache.put(&keys[3], &[0; 100]);
        assert_eq!(keys.map(|key| cache.get(&key).is_some()), [true, false, true, true]);
        assert!(cache.directory.join("notes.txt").exists());
    }

    #[test]
    fn writers_and_readers_at_once_never_see_a_wrong_image() {
        let directory = tempfile::tempdir().unwrap();
        let cache = cache(&directory, 50_000);
        let hits = |thread: usize| {
            let attempt = |round: usize| {
                let number = (round * (thread + 1) % 7) as u8;
                let key = key(&number.to_string(), "");
                let found = cache.get(&key).inspect(|image| assert_eq!(*image, [number; 10_000]));
                cache.put(&key, &[number; 10_000]);
                found
            };
            (0..100).filter_map(attempt).count()
        };
        let total: usize = std::thread::scope(|scope| {
            [0, 1, 2, 6]
                .map(|thread| scope.spawn(move || hits(thread)))
                .map(|hits| hits.join().unwrap())
                .iter()
                .sum()
        });
        assert!(total > 0);
    }

    #[test]
    fn a_place_that_cannot_be_written_is_only_empty() {
        let directory = tempfile::tempdir().unwrap();
        let cache = cache(&directory, 1000);
        fs::write(&cache.directory, "a file").unwrap();
        cache.put(&key("", ""), b"image");
        assert_eq!(cache.get(&key("", "")), None);
    }
}
