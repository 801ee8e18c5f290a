//! Immutable values of the thirteen kinds.

pub(crate) mod buffer;
pub(crate) mod digest;
pub(crate) mod json;
pub(crate) mod types;
pub(crate) mod unit;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;
use mathblocks_ops::Slot;
use mathblocks_ops::runtime::{ElementType, Shape, Sketch, canonical};

pub use buffer::Numbers;
pub use digest::Digest;
pub use types::Type;
pub use unit::Unit;

use crate::{Complex, Edge, Error, Flag, Kind, Point, Reason, Result, Run};
use buffer::{Buffer, DevicePayload, Lender, Payload};
use types::representable;

/// Finite data with a kind and a unit, or an invalid value, which has only those and a reason.
///
/// A clone shares the data. Two values are equal if their types, validity and bits are, so `0.0`
/// differs from `-0.0`. With serde, a value is the JSON object that `mathblocks eval` speaks.
///
/// # Errors
/// Every constructor refuses a number that is not finite, except as a missing cell, and more than 2^31 - 1 elements.
#[derive(Clone)]
pub struct Value {
    ty: Type,
    data: Data,
}

#[derive(Clone)]
enum Data {
    Invalid(Reason),
    /// A scalar, or a boolean as 0 or 1.
    InSlot(f64),
    /// A payload, and how many elements it holds.
    Array {
        payload: Arc<Payload>,
        count: u32,
    },
}

fn check_finite(kind: Kind, mut numbers: impl Iterator<Item = f64>, per_element: usize) -> Result<()> {
    numbers.position(|x| !x.is_finite()).map_or(Ok(()), |position| {
        Err(Error::malformed(format!("element {} of the {kind} is not finite", position / per_element)))
    })
}

/// Whether no number `is_unfit`. The loop has no branch, so that it runs at the memory's speed.
fn are_fit(numbers: &[f64], is_unfit: impl Fn(f64) -> bool + Sync) -> bool {
    const SHARE: usize = 1 << 19;
    let is_fit = |block: &[f64]| !block.iter().fold(false, |any, &number| any | is_unfit(number));
    if numbers.len() < 2 * SHARE {
        return is_fit(numbers);
    }
    let all = AtomicBool::new(true);
    crate::threads::for_each(numbers.chunks(SHARE), |share| {
        _ = all.fetch_and(is_fit(share), Ordering::Relaxed)
    });
    all.into_inner()
}

impl Value {
    /// A real number.
    pub fn scalar(value: f64) -> Result<Self> {
        if !value.is_finite() {
            return Err(Error::malformed(format!("the scalar {value} is not finite")));
        }
        Ok(Self { ty: Type::scalar(), data: Data::InSlot(value) })
    }

    /// True or false.
    pub fn boolean(value: bool) -> Self {
        Self { ty: Type::new(Kind::Boolean), data: Data::InSlot(value.into()) }
    }

    /// A complex number.
    pub fn complex(re: f64, im: f64) -> Result<Self> {
        Self::numbers(Kind::Complex, &[], vec![re, im])
    }

    /// A vector that takes over `elements` without copying them.
    pub fn vector(elements: Vec<f64>) -> Result<Self> {
        Self::numbers(Kind::Vector, &[elements.len()], elements)
    }

    /// A boolean vector. It is widened to the 32-bit [`Flag`]s that the GPU uses.
    pub fn boolean_vector(elements: impl AsRef<[bool]>) -> Result<Self> {
        let elements = elements.as_ref();
        let mut words = buffer::zeroed(elements.len().div_ceil(2))?;
        for (flag, &element) in bytemuck::cast_slice_mut::<f64, Flag>(&mut words).iter_mut().zip(elements) {
            *flag = element.into();
        }
        Self::array(Kind::BooleanVector, &[elements.len()], elements.len(), words)
    }

    /// A matrix that takes over `elements`, row by row. It has at least one row and one column.
    pub fn matrix(rows: usize, columns: usize, elements: Vec<f64>) -> Result<Self> {
        Self::numbers(Kind::Matrix, &[rows, columns], elements)
    }

    /// A vector of the numbers that `owner` holds, such as an `Arc<[f64]>` or a mapped file. They are
    /// not copied, and `owner` is dropped with the value's last clone.
    pub fn borrowed_vector(owner: impl AsRef<[f64]> + Send + Sync + 'static) -> Result<Self> {
        let lender = Lender::new(owner);
        Self::checked(Kind::Vector, &[lender.numbers().len()], Payload::Borrowed(lender))
    }

    /// A matrix of the numbers that `owner` holds, row by row. See [`borrowed_vector`](Self::borrowed_vector).
    pub fn borrowed_matrix(
        rows: usize,
        columns: usize,
        owner: impl AsRef<[f64]> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::checked(Kind::Matrix, &[rows, columns], Payload::Borrowed(Lender::new(owner)))
    }

    /// A series that takes over `cells`. NaN and the infinities become missing cells.
    pub fn series(cells: Vec<f64>) -> Result<Self> {
        Self::numbers(Kind::Series, &[cells.len()], cells)
    }

    /// A frame that takes over `cells`, row by row. NaN and the infinities become missing cells.
    pub fn frame(rows: usize, columns: usize, cells: Vec<f64>) -> Result<Self> {
        Self::numbers(Kind::Frame, &[rows, columns], cells)
    }

    /// As [`borrowed_vector`](Self::borrowed_vector), for a series. The cells are copied only if one is
    /// missing in another way than as [`f64::NAN`].
    pub fn borrowed_series(owner: impl AsRef<[f64]> + Send + Sync + 'static) -> Result<Self> {
        let lender = Lender::new(owner);
        Self::checked(Kind::Series, &[lender.numbers().len()], Payload::Borrowed(lender))
    }

    /// As [`borrowed_series`](Self::borrowed_series), for a frame.
    pub fn borrowed_frame(
        rows: usize,
        columns: usize,
        owner: impl AsRef<[f64]> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::checked(Kind::Frame, &[rows, columns], Payload::Borrowed(Lender::new(owner)))
    }

    /// A complex vector that takes over `elements`.
    pub fn complex_vector(elements: Vec<Complex>) -> Result<Self> {
        Self::numbers(Kind::ComplexVector, &[elements.len()], bytemuck::cast_vec(elements))
    }

    /// A complex matrix that takes over `elements`, row by row.
    pub fn complex_matrix(rows: usize, columns: usize, elements: Vec<Complex>) -> Result<Self> {
        Self::numbers(Kind::ComplexMatrix, &[rows, columns], bytemuck::cast_vec(elements))
    }

    /// A point set that takes over `points`.
    pub fn point_set(points: Vec<Point>) -> Result<Self> {
        Self::numbers(Kind::PointSet, &[points.len()], bytemuck::cast_vec(points))
    }

    /// A graph that takes over `edges`, whose ends must be below `vertices`.
    pub fn graph(vertices: usize, edges: Vec<Edge>) -> Result<Self> {
        check_finite(Kind::Graph, edges.iter().map(|edge| edge.weight), 1)?;
        if let Some(k) = edges.iter().position(|edge| edge.from.max(edge.to) as usize >= vertices) {
            let Edge { from, to, .. } = edges[k];
            return Err(Error::malformed(format!(
                "edge {k} joins {from} and {to}, but there are {vertices} vertices"
            )));
        }
        Self::array(Kind::Graph, &[vertices], edges.len(), bytemuck::cast_vec(edges))
    }

    /// A run set that takes over `runs`, each of which has a length of at least 1.
    pub fn run_set(runs: Vec<Run>) -> Result<Self> {
        check_finite(Kind::RunSet, runs.iter().map(|run| run.value), 1)?;
        for (k, run) in runs.iter().enumerate() {
            if run.length == 0 {
                return Err(Error::malformed(format!("run {k} has the length 0")));
            }
            representable((run.start as usize).saturating_add(run.length as usize))?;
        }
        Self::array(Kind::RunSet, &[runs.len()], runs.len(), bytemuck::cast_vec(runs))
    }

    /// An invalid value. Its sizes are unknown.
    pub fn invalid(kind: Kind) -> Self {
        Self::invalid_like(&Type::new(kind), Reason::Given)
    }

    /// This value with a unit.
    ///
    /// # Errors
    /// If it is boolean, and the unit is not dimensionless.
    pub fn with_unit(self, unit: Unit) -> Result<Self> {
        Ok(Self { ty: self.ty.with_unit(unit)?, ..self })
    }

    pub(crate) fn numbers(kind: Kind, sizes: &[usize], mut numbers: Vec<f64>) -> Result<Self> {
        if kind.has_holes() {
            numbers.iter_mut().for_each(|cell| *cell = canonical(*cell));
        }
        Self::checked(kind, sizes, Payload::Owned(numbers.into()))
    }

    fn checked(kind: Kind, sizes: &[usize], payload: Payload) -> Result<Self> {
        let numbers = payload.words();
        let per_element = kind.element_bytes() / 8;
        let count = numbers.len() / per_element;
        if sizes.iter().try_fold(1, |product: usize, &size| product.checked_mul(size)) != Some(count) {
            return Err(Error::malformed(format!(
                "a {kind} of sizes {sizes:?} cannot have {count} elements"
            )));
        }
        if !kind.has_holes() && !are_fit(numbers, |number| !number.is_finite()) {
            check_finite(kind, numbers.iter().copied(), per_element)?;
        } else if kind.has_holes() && !are_fit(numbers, |cell| canonical(cell).to_bits() != cell.to_bits()) {
            return Self::numbers(kind, sizes, numbers.to_vec());
        }
        Self::with_payload(kind, sizes, count, payload)
    }

    fn array(kind: Kind, sizes: &[usize], count: usize, words: Vec<f64>) -> Result<Self> {
        Self::with_payload(kind, sizes, count, Payload::Owned(words.into()))
    }

    fn with_payload(kind: Kind, sizes: &[usize], count: usize, payload: Payload) -> Result<Self> {
        let ty = Type::new(kind).with_sizes(&sizes.iter().copied().map(Some).collect::<Vec<_>>())?;
        Ok(Self { ty, data: Data::Array { payload: Arc::new(payload), count: representable(count)? } })
    }

    /// A value of a type whose sizes are all known. The caller vouches for its numbers.
    pub(crate) fn on_device(ty: Type, payload: DevicePayload) -> Result<Self> {
        let count = representable(ty.sizes().into_iter().flatten().product())?;
        Ok(Self { ty, data: Data::Array { payload: Arc::new(Payload::OnDevice(payload)), count } })
    }

    pub(crate) fn device_payload(&self) -> Option<&DevicePayload> {
        let Data::Array { payload, .. } = &self.data else { return None };
        if let Payload::OnDevice(payload) = &**payload { Some(payload) } else { None }
    }

    /// This value with numbers of its own: a copy if they were [borrowed](Self::borrowed_vector), and else itself.
    #[must_use]
    pub fn into_owned(mut self) -> Self {
        if let Data::Array { payload, .. } = &mut self.data
            && let Payload::Borrowed(lender) = &**payload
        {
            *payload = Arc::new(Payload::Owned(lender.numbers().to_vec().into()));
        }
        self
    }

    /// What [`as_cells`](Self::as_cells) gives, to keep and to change. It is copied only if it is shared or borrowed.
    pub fn into_numbers(mut self) -> Option<Numbers> {
        let len = self.as_cells()?.len();
        if let Data::Array { payload, .. } = &mut self.data
            && let Some(Payload::Owned(buffer)) = Arc::get_mut(payload)
        {
            return Some(Numbers { buffer: std::mem::take(buffer), len });
        }
        Some(Numbers { buffer: self.as_cells()?.to_vec().into(), len })
    }

    pub(crate) fn invalid_like(ty: &Type, reason: Reason) -> Self {
        Self { ty: Type { sizes: [None; 2], ..*ty }, data: Data::Invalid(reason) }
    }

    /// The valid value that an operation left in `slot`, with its `payload`.
    pub(crate) fn from_slot(ty: &Type, slot: &Slot, payload: Buffer) -> Self {
        let size = |k: usize, size: i32| (k < ty.kind.rank()).then_some(size as u32);
        let data = match ty.kind.shape() {
            Shape::InSlot if ty.kind.element_type() == ElementType::Boolean => {
                Data::InSlot((slot.boolean_value != 0).into())
            }
            Shape::InSlot => Data::InSlot(slot.scalar_value),
            Shape::Single | Shape::List | Shape::Matrix | Shape::Graph => {
                Data::Array { payload: Arc::new(Payload::Owned(payload)), count: slot.count as u32 }
            }
        };
        Self { ty: Type { sizes: [size(0, slot.rows), size(1, slot.columns)], ..*ty }, data }
    }

    /// This value as one of a kind that [admits](Kind::admits) its own.
    pub(crate) fn as_kind(&self, kind: Kind) -> Self {
        Self { ty: Type { kind, ..self.ty }, data: self.data.clone() }
    }

    /// Whether it is sure to equal `other`, without a look at any payload.
    pub(crate) fn is_clone_of(&self, other: &Self) -> bool {
        match (&self.data, &other.data) {
            (Data::Array { payload, .. }, Data::Array { payload: others, .. }) => {
                Arc::ptr_eq(payload, others) && self.ty == other.ty
            }
            (Data::InSlot(_), Data::InSlot(_)) => self == other,
            _ => false,
        }
    }

    /// This value as an operand, with the address of its payload in host memory.
    pub(crate) fn slot(&self) -> Slot {
        let valid = Slot { valid: 1, ..Slot::default() };
        match self.data {
            Data::Invalid(reason) => Slot { boolean_value: reason as i32, ..Slot::default() },
            Data::InSlot(value) if self.ty.kind == Kind::Boolean => {
                Slot { boolean_value: value as i32, ..valid }
            }
            Data::InSlot(value) => Slot { scalar_value: value, ..valid },
            Data::Array { ref payload, count } => Slot {
                data_pointer: payload.words().as_ptr() as u64,
                rows: self.ty.sizes[0].unwrap_or(count) as i32,
                columns: self.ty.sizes[1].unwrap_or(0) as i32,
                count: count as i32,
                capacity: count as i32,
                ..valid
            },
        }
    }

    pub(crate) fn sketch(&self) -> Sketch {
        if self.is_valid() { Sketch::of(self.ty.kind, &self.slot()) } else { Sketch::UNKNOWN }
    }

    pub(crate) fn count(&self) -> usize {
        if let Data::Array { count, .. } = self.data { count as usize } else { 0 }
    }

    /// The bytes that the host has of it.
    pub(crate) fn payload(&self) -> &[u8] {
        let (Data::Array { payload, .. }, None) = (&self.data, self.device_payload()) else { return &[] };
        &bytemuck::cast_slice(payload.words())[..self.count() * self.ty.kind.element_bytes()]
    }

    /// The memory that it keeps alive, which may be more than its payload.
    pub(crate) fn held_bytes(&self) -> usize {
        if let Data::Array { payload, .. } = &self.data { 8 * payload.words().len() } else { 0 }
    }

    /// A scalar, a boolean as 0 or 1, or else NaN.
    pub(crate) fn word(&self) -> f64 {
        if let Data::InSlot(value) = self.data { value } else { f64::NAN }
    }

    pub(crate) fn lone_bits(&self) -> u64 {
        if let Data::InSlot(value) = self.data { value.to_bits() } else { 0 }
    }

    /// The type. A valid value's sizes are all known.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// The kind.
    pub fn kind(&self) -> Kind {
        self.ty.kind
    }

    /// The unit.
    pub fn unit(&self) -> Unit {
        self.ty.unit
    }

    /// Whether there is data.
    pub fn is_valid(&self) -> bool {
        self.invalid_reason().is_none()
    }

    /// Why there is no data. Where several causes meet, which one is named may change between releases.
    pub fn invalid_reason(&self) -> Option<Reason> {
        if let Data::Invalid(reason) = self.data { Some(reason) } else { None }
    }

    /// A hash of the type, the validity and the bits.
    pub fn digest(&self) -> Digest {
        digest::Hasher::new("mathblocks value 1").value(self).finish()
    }

    /// The number in a valid scalar.
    pub fn as_scalar(&self) -> Option<f64> {
        (self.ty.kind == Kind::Scalar && self.is_valid()).then(|| self.word())
    }

    /// The truth in a valid boolean.
    pub fn as_boolean(&self) -> Option<bool> {
        (self.ty.kind == Kind::Boolean && self.is_valid()).then(|| self.word() != 0.0)
    }

    /// The number in a valid complex value.
    pub fn as_complex(&self) -> Option<Complex> {
        self.elements(&[Kind::Complex]).map(|elements| elements[0])
    }

    /// The elements of a valid vector, or of a valid matrix row by row.
    pub fn as_reals(&self) -> Option<&[f64]> {
        self.elements(&[Kind::Vector, Kind::Matrix])
    }

    /// The cells of a valid series, or of a valid frame row by row, with [`f64::NAN`] for a missing one.
    /// A vector and a matrix give theirs too.
    pub fn as_cells(&self) -> Option<&[f64]> {
        self.elements(&[Kind::Series, Kind::Frame, Kind::Vector, Kind::Matrix])
    }

    /// The elements of a valid boolean vector.
    pub fn as_flags(&self) -> Option<&[Flag]> {
        self.elements(&[Kind::BooleanVector])
    }

    /// The elements of a valid complex vector, or of a valid complex matrix row by row.
    pub fn as_complexes(&self) -> Option<&[Complex]> {
        self.elements(&[Kind::ComplexVector, Kind::ComplexMatrix])
    }

    /// The points of a valid point set.
    pub fn as_points(&self) -> Option<&[Point]> {
        self.elements(&[Kind::PointSet])
    }

    /// The edges of a valid graph. Its type has the number of vertices.
    pub fn as_edges(&self) -> Option<&[Edge]> {
        self.elements(&[Kind::Graph])
    }

    /// The runs of a valid run set.
    pub fn as_runs(&self) -> Option<&[Run]> {
        self.elements(&[Kind::RunSet])
    }

    fn elements<T: Pod>(&self, kinds: &[Kind]) -> Option<&[T]> {
        (kinds.contains(&self.ty.kind) && self.is_valid()).then(|| bytemuck::cast_slice(self.payload()))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        let [own, others] = [self.payload(), other.payload()];
        // With AVX-512, `memcmp` takes hundreds of cycles for the dangling address of an empty slice.
        (self.ty, self.is_valid(), self.lone_bits(), own.len())
            == (other.ty, other.is_valid(), other.lone_bits(), others.len())
            && (own.is_empty() || own == others)
    }
}

impl Eq for Value {}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.count() > 256 {
            return write!(f, "{} with digest {}", self.ty, self.digest());
        }
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
