//! What the name in a call stands for.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::factors::{COMPOSITES, Composite};
use crate::catalog::{Custom, Prefix, unversioned};
use crate::error::{abridged, nearest};
use crate::{Catalog, Error, ErrorKind, Operation, Result};

/// Short names, and the operations that each chooses among, in order. A name without a group stands
/// for its scalar, complex and vector forms. Stored formulas depend on these lines: only add to them.
const SHORT_NAMES: &[(&str, &str)] = &[
    ("add", "vector.add-scalar add matrix.add"),
    ("subtract", "subtract matrix.subtract"),
    ("multiply", "vector.scale multiply matrix.scale matrix.hadamard-product"),
    ("matmul", "matrix.multiply matrix.multiply-vector vector.dot"),
    ("pow power", "power vector.elementwise-power"),
    ("abs absolute", "absolute complex.magnitude complex-vector.magnitude"),
    ("sqrt", "square-root"),
    ("cbrt", "cube-root"),
    ("exp exponential", "exponential"),
    ("exp2", "binary-exponential"),
    ("log ln", "natural-logarithm"),
    ("log2", "binary-logarithm"),
    ("log10", "common-logarithm"),
    ("log1p", "log-one-plus"),
    ("sin", "sine"),
    ("cos", "cosine"),
    ("tan", "tangent"),
    ("asin arcsin", "arc-sine"),
    ("acos arccos", "arc-cosine"),
    ("atan arctan", "arc-tangent"),
    ("atan2 arctan2", "arc-tangent-2"),
    ("sinh", "hyperbolic-sine"),
    ("cosh", "hyperbolic-cosine"),
    ("tanh", "hyperbolic-tangent"),
    ("asinh arcsinh", "inverse-hyperbolic-sine"),
    ("acosh arccosh", "inverse-hyperbolic-cosine"),
    ("atanh arctanh", "inverse-hyperbolic-tangent"),
    ("sign", "sign"),
    ("floor", "floor"),
    ("ceil", "ceiling"),
    ("round", "round"),
    ("trunc", "truncate"),
    ("fmod", "modulo"),
    ("clamp clip", "clamp"),
    ("relu", "positive-part"),
    ("sigmoid", "logistic"),
    ("erf", "special.error-function vector.error-function"),
    ("lgamma", "special.log-gamma vector.log-gamma"),
    ("where", "select"),
    ("min minimum", "minimum vector.elementwise-minimum"),
    ("max maximum", "maximum vector.elementwise-maximum"),
    ("argmin", "vector.arg-minimum"),
    ("argmax", "vector.arg-maximum"),
    ("sum", "vector.sum boolean-vector.true-count"),
    ("count", "boolean-vector.true-count"),
    ("prod", "vector.product"),
    ("mean", "vector.mean"),
    ("median", "vector.median"),
    ("len", "vector.length"),
    ("norm", "vector.l2-norm matrix.frobenius-norm"),
    ("std", "statistics.population-standard-deviation"),
    ("var", "statistics.population-variance"),
    ("cov", "statistics.population-covariance"),
    ("corr", "statistics.pearson-correlation"),
    ("skew", "statistics.population-skewness"),
    ("rms", "statistics.root-mean-square"),
    ("rank", "vector.rank"),
    ("zscore", "vector.standardize"),
    ("cumsum", "vector.cumulative-sum"),
    ("cumprod", "vector.cumulative-product"),
    ("cummin", "sequence.cumulative-minimum"),
    ("cummax", "sequence.cumulative-maximum"),
    ("concat", "vector.concatenate"),
    ("diff delta", "sequence.difference"),
    ("lag delay", "sequence.lag"),
    ("ema", "sequence.exponential-moving-average"),
    ("rolling-min", "sequence.rolling-minimum"),
    ("rolling-max", "sequence.rolling-maximum"),
    ("rolling-argmin", "sequence.rolling-arg-minimum"),
    ("rolling-argmax", "sequence.rolling-arg-maximum"),
    ("rolling-std", "sequence.rolling-standard-deviation"),
    ("rolling-var", "sequence.rolling-variance"),
    ("rolling-cov", "sequence.rolling-covariance"),
    ("rolling-corr", "sequence.rolling-correlation"),
    ("det", "matrix.determinant"),
    ("inv", "matrix.inverse"),
    ("outer", "matrix.outer-product"),
    ("complex", "complex.create complex-vector.create"),
    ("conj", "complex.conjugate"),
    ("imag", "complex-vector.imaginary"),
    ("fft", "transform.discrete-fourier"),
    ("ifft", "transform.inverse-discrete-fourier"),
    ("if", "scalar.if boolean.if"),
    ("coalesce", "scalar.coalesce boolean.coalesce"),
    ("is-missing", "scalar.is-missing boolean.is-missing"),
    ("keep-if", "scalar.keep-if boolean.keep-if"),
    ("series", "series.from-vector"),
    ("frame", "frame.from-matrix"),
    ("vector", "series.to-vector"),
    ("matrix", "frame.to-matrix"),
    ("expm1", "exponential-minus-one"),
    ("erfc", "special.complementary-error-function vector.complementary-error-function"),
    ("hypot", "hypotenuse"),
    ("lstsq", "matrix.least-squares"),
    ("interp", "vector.interpolate"),
];

/// Every short name and last name, with its operations in all versions.
static FAMILIES: LazyLock<HashMap<&str, Vec<Operation>>> = LazyLock::new(|| {
    let mut families = HashMap::<_, Vec<_>>::default();
    for operation in Operation::all() {
        families.entry(operation.last_name()).or_default().push(operation);
    }
    let spelt_out = |member: &str| match member.contains('.') {
        true => vec![member.to_owned()],
        false => ["scalar", "complex", "vector"].map(|group| format!("{group}.{member}")).into(),
    };
    for (names, members) in SHORT_NAMES {
        let members = members.split(' ').flat_map(spelt_out);
        let family: Vec<_> = members.flat_map(|name| Operation::versions_of(&name)).collect();
        families.extend(names.split(' ').map(|name| (name, family.clone())));
    }
    families.retain(|_, family| !family.is_empty());
    families
});

/// The operations behind a short name.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    pub name: &'static str,
    all_versions: &'static [Operation],
    /// Without one, each operation is in its newest version.
    version: Option<u32>,
}

impl Family {
    /// A short name without a version.
    pub fn named(name: &str) -> Option<Self> {
        FAMILIES.get_key_value(name).map(|(name, all_versions)| Self { name, all_versions, version: None })
    }

    /// The short names without a hyphen, which no variable's name can clash with.
    pub fn printable() -> impl Iterator<Item = Self> {
        let preferred = SHORT_NAMES.iter().filter_map(|(names, _)| names.split(' ').next());
        preferred.filter(|name| !name.contains('-')).filter_map(Self::named)
    }

    /// Equal for two families only if they are the same.
    pub fn identity(self) -> (usize, Option<u32>) {
        (self.all_versions.as_ptr().addr(), self.version)
    }

    pub fn members(self) -> impl Iterator<Item = Operation> {
        self.all_versions.iter().copied().filter(move |operation| match self.version {
            Some(version) => operation.version() == version,
            None => operation.is_newest(),
        })
    }
}

#[derive(Clone, Debug)]
pub enum Function {
    Short(Prefix, Family),
    Exact(Prefix, Operation),
    Composite(&'static Composite),
    /// One of the user's operations.
    Custom(Custom),
}

impl Function {
    /// A short name that an operator or a method stands for.
    pub fn built_in(name: &str) -> Self {
        Self::Short(Prefix::NONE, Family::named(name).expect("a short name of the catalog"))
    }

    /// What `[prefix:]name[@version]` stands for, if anything.
    pub fn lookup(written: &str, catalog: &Catalog) -> Option<Self> {
        if let Some(custom) = custom(written, catalog) {
            return Some(Self::Custom(custom.clone()));
        }
        let (prefix, unprefixed) = Prefix::split(written);
        let name = unversioned(unprefixed);
        let name = if name.contains('_') { Cow::Owned(name.replace('_', "-")) } else { name.into() };
        let version = unprefixed.split_once('@').map(|(_, version)| version.parse()).transpose().ok()?;
        if name.contains('.') {
            let found = match version {
                Some(version) => {
                    Operation::versions_of(&name).find(|operation| operation.version() == version)
                }
                None => Operation::newest_named(&name),
            };
            return found.map(|operation| Self::Exact(prefix, operation));
        }
        let Some(family) = Family::named(&name) else {
            let is_bare = prefix == Prefix::NONE && version.is_none();
            return COMPOSITES
                .iter()
                .find(|composite| is_bare && composite.name == name)
                .map(Self::Composite);
        };
        let family = Family { version, ..family };
        family.members().next().map(|_| Self::Short(prefix, family))
    }

    /// Whether it is `derivative(y, x)`. With one operand, that name is `polynomial.derivative`.
    #[inline]
    pub fn differentiates(&self, operands: usize) -> bool {
        matches!(self, Self::Short(Prefix::NONE, Family { name: "derivative", version: None, .. }) if operands != 1)
    }

    /// Whether the first release knew it. The name of a later one must not change what an older text means.
    pub fn is_original(&self) -> bool {
        const FIRST_LATER_FAMILY: i32 = 18;
        let is_original = |operation: &Operation| operation.family() < FIRST_LATER_FAMILY;
        match self {
            Self::Short(_, family) => family.all_versions.iter().any(is_original),
            Self::Exact(_, operation) => is_original(operation),
            Self::Composite(_) => false,
            Self::Custom(_) => true,
        }
    }

    /// As [`lookup`](Self::lookup), with an error that suggests the nearest name.
    pub fn find(written: &str, catalog: &Catalog) -> Result<Self> {
        Self::lookup(written, catalog).ok_or_else(|| {
            let id = abridged(Prefix::split(written).1, 100);
            let name = unversioned(&id).replace('_', "-");
            if COMPOSITES.iter().any(|composite| composite.name == name) {
                let name = name.replace('-', "_");
                return Error::malformed(format!(
                    "`{name}` knows its own axis, and takes no prefix and no version"
                ));
            }
            let same_name = Operation::all().filter(|operation| operation.name() == name);
            let family = FAMILIES.get(&*name).into_iter().flatten().copied();
            let versions: Vec<_> = same_name.chain(family).map(Operation::id).collect();
            let suggestion = versions.is_empty().then(|| suggest(&name, catalog)).flatten();
            Error::from(ErrorKind::UnknownOperation { id, versions }).suggesting(suggestion)
        })
    }
}

/// The user's operation with this identifier, or the newest with this name. It may hide a short name,
/// but never the full name of a built-in operation.
fn custom<'a>(written: &str, catalog: &'a Catalog) -> Option<&'a Custom> {
    let is_meant = |custom: &&Custom| {
        let id = custom.id();
        id == written || unversioned(id) == written && Operation::newest_named(written).is_none()
    };
    let version =
        |custom: &&Custom| custom.id().split_once('@').and_then(|(_, version)| version.parse::<u32>().ok());
    catalog.customs().filter(is_meant).max_by_key(version)
}

fn suggest<'a>(name: &str, catalog: &'a Catalog) -> Option<&'a str> {
    let customs = catalog.customs().map(|custom| unversioned(custom.id()));
    if !name.contains('.') {
        return nearest(
            name,
            FAMILIES.keys().copied().chain(COMPOSITES.iter().map(|composite| composite.name)).chain(customs),
        );
    }
    // `sequence.rolling-std` and `np.log` end in a short name.
    let last = name.rsplit('.').next()?;
    let by_short_name = || {
        let family = Family::named(last)?;
        Some(match family.members().collect::<Vec<_>>()[..] {
            [only] => only.name(),
            _ => family.name,
        })
    };
    nearest(name, customs).or_else(by_short_name).or_else(|| Operation::nearest(name).map(Operation::name))
}
