//! Values and types as JSON. `docs/formats.md` describes both.

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{Complex, Edge, Error, Kind, Point, Reason, Result, Run, Type, Unit, Value};

fn kind_named(name: &str) -> Result<Kind> {
    Kind::ALL.iter().copied().find(|kind| kind.name() == name).ok_or_else(|| {
        let names: Vec<_> = Kind::ALL.iter().map(|kind| kind.name()).collect();
        Error::malformed(format!("there is no kind {name:?}; the kinds are {}", names.join(", ")))
    })
}

/// [`Kind`] is open to additions, so the compiler cannot show that every kind has its form here.
fn no_json_form(kind: Kind) -> Error {
    Error::malformed(format!("a {kind} has no form in JSON"))
}

fn unit_from(texts: Option<&[String]>) -> Result<Unit> {
    texts.map_or(Ok(Unit::DIMENSIONLESS), Unit::from_texts)
}

fn unit_texts(unit: Unit) -> Option<Vec<String>> {
    (unit != Unit::DIMENSIONLESS).then(|| unit.to_texts().into())
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredType {
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    sizes: Option<Vec<Option<usize>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<Vec<String>>,
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let sizes = self.sizes.iter().any(Option::is_some).then(|| self.sizes());
        StoredType { kind: self.kind.name().into(), sizes, unit: unit_texts(self.unit) }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredType::deserialize(deserializer)?;
        let convert = || {
            let ty = Type::new(kind_named(&stored.kind)?).with_unit(unit_from(stored.unit.as_deref())?)?;
            stored.sizes.as_ref().map_or(Ok(ty), |sizes| ty.with_sizes(sizes))
        };
        convert().map_err(D::Error::custom)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredValue<Raw> {
    kind: String,
    unit: Option<Vec<String>>,
    vertices: Option<f64>,
    /// Its layout depends on the kind, which may come after it.
    value: Option<Raw>,
    invalid: Option<String>,
}

/// An index, which JSON may spell `3` or `3.0`.
pub(crate) fn index(number: f64) -> Result<u32> {
    let index = number as u32;
    if f64::from(index) == number {
        Ok(index)
    } else {
        Err(Error::malformed(format!("{number} is not an index")))
    }
}

/// JSON writes a missing cell as `null`.
fn cells(stored: Vec<Option<f64>>) -> Vec<f64> {
    stored.into_iter().map(|cell| cell.unwrap_or(f64::NAN)).collect()
}

fn flatten<T>(rows: Vec<Vec<T>>) -> Result<(usize, usize, Vec<T>)> {
    let count = rows.len();
    let columns = rows.first().map_or(0, Vec::len);
    if let Some(k) = rows.iter().position(|row| row.len() != columns) {
        return Err(Error::malformed(format!(
            "row {k} has {} elements, but row 0 has {columns}",
            rows[k].len()
        )));
    }
    Ok((count, columns, rows.into_iter().flatten().collect()))
}

/// A stored value, without the copy of its text that a deserializer needs.
#[cfg(feature = "table")]
pub(crate) fn value_from_json(text: &str) -> Result<Value> {
    serde_json::from_str::<StoredValue<&RawValue>>(text).map_err(Error::malformed)?.convert()
}

/// A value of this kind from the text of its `value` alone.
#[cfg(feature = "table")]
pub(crate) fn value_from_data(kind: Kind, text: &str) -> Result<Value> {
    let data: &RawValue = serde_json::from_str(text).map_err(Error::malformed)?;
    StoredValue { kind: kind.name().into(), unit: None, vertices: None, value: Some(data), invalid: None }
        .convert()
}

impl<Raw: std::ops::Deref<Target = RawValue>> StoredValue<Raw> {
    fn data<T: DeserializeOwned>(&self) -> Result<T> {
        let text = self.value.as_ref().map_or("null", |raw| raw.get());
        serde_json::from_str(text)
            .map_err(|error| Error::malformed(format!("in the {}'s value: {error}", self.kind)))
    }

    fn triples<T>(&self, make: fn(u32, u32, f64) -> T) -> Result<Vec<T>> {
        self.data::<Vec<[f64; 3]>>()?.into_iter().map(|[a, b, c]| Ok(make(index(a)?, index(b)?, c))).collect()
    }

    fn valid(&self, kind: Kind) -> Result<Value> {
        match kind {
            Kind::Scalar => Value::scalar(self.data()?),
            Kind::Boolean => Ok(Value::boolean(self.data()?)),
            Kind::Complex => self.data().and_then(|[re, im]: [f64; 2]| Value::complex(re, im)),
            Kind::Vector => Value::vector(self.data()?),
            Kind::BooleanVector => Value::boolean_vector(self.data::<Vec<bool>>()?),
            Kind::Matrix => {
                flatten(self.data()?).and_then(|(rows, columns, all)| Value::matrix(rows, columns, all))
            }
            Kind::Series => Value::series(cells(self.data()?)),
            Kind::Frame => {
                flatten(self.data()?).and_then(|(rows, columns, all)| Value::frame(rows, columns, cells(all)))
            }
            Kind::ComplexVector => {
                Value::complex_vector(bytemuck::cast_vec::<[f64; 2], Complex>(self.data()?))
            }
            Kind::ComplexMatrix => {
                let (rows, columns, all) = flatten::<[f64; 2]>(self.data()?)?;
                Value::complex_matrix(rows, columns, bytemuck::cast_vec(all))
            }
            Kind::PointSet => Value::point_set(bytemuck::cast_vec::<[f64; 2], Point>(self.data()?)),
            Kind::Graph => {
                let vertices = self.vertices.ok_or_else(|| Error::malformed("a graph needs \"vertices\""))?;
                Value::graph(
                    index(vertices)? as usize,
                    self.triples(|from, to, weight| Edge { from, to, weight })?,
                )
            }
            Kind::RunSet => {
                Value::run_set(self.triples(|start, length, value| Run { start, length, value })?)
            }
            _ => Err(no_json_form(kind)),
        }
    }

    fn convert(&self) -> Result<Value> {
        let kind = kind_named(&self.kind)?;
        let value = match (&self.value, &self.invalid) {
            (Some(_), None) => self.valid(kind)?,
            (None, Some(text)) => {
                let known = (1..).map_while(Reason::from_code).find(|reason| reason.to_string() == *text);
                Value::invalid_like(&Type::new(kind), known.unwrap_or(Reason::Given))
            }
            _ => return Err(Error::malformed("a value has exactly one of \"value\" and \"invalid\"")),
        };
        value.with_unit(unit_from(self.unit.as_deref())?)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredValue::<Box<RawValue>>::deserialize(deserializer)?.convert().map_err(D::Error::custom)
    }
}

/// Serialises an iterator as a list.
struct List<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for List<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("kind", self.kind().name())?;
        if let Some(unit) = unit_texts(self.unit()) {
            map.serialize_entry("unit", &unit)?;
        }
        if let Some(reason) = self.invalid_reason() {
            map.serialize_entry("invalid", &reason.to_string())?;
            return map.end();
        }
        let columns = self.ty.sizes[1].unwrap_or(1) as usize;
        let pairs = || bytemuck::cast_slice::<u8, [f64; 2]>(self.payload());
        let reals = self.as_cells().unwrap_or_default();
        match self.kind() {
            Kind::Scalar => map.serialize_entry("value", &self.as_scalar()),
            Kind::Boolean => map.serialize_entry("value", &self.as_boolean()),
            Kind::Complex => map.serialize_entry("value", &pairs()[0]),
            // serde_json writes NaN as `null`.
            Kind::Vector | Kind::Series => map.serialize_entry("value", reals),
            Kind::Matrix | Kind::Frame => map.serialize_entry("value", &List(reals.chunks(columns))),
            Kind::ComplexVector | Kind::PointSet => map.serialize_entry("value", pairs()),
            Kind::ComplexMatrix => map.serialize_entry("value", &List(pairs().chunks(columns))),
            Kind::BooleanVector => map.serialize_entry(
                "value",
                &List(self.as_flags().into_iter().flatten().map(|flag| flag.get())),
            ),
            Kind::Graph => {
                map.serialize_entry("vertices", &self.ty.sizes[0])?;
                let edges = self.as_edges().into_iter().flatten();
                map.serialize_entry("value", &List(edges.map(|edge| (edge.from, edge.to, edge.weight))))
            }
            Kind::RunSet => {
                let runs = self.as_runs().into_iter().flatten();
                map.serialize_entry("value", &List(runs.map(|run| (run.start, run.length, run.value))))
            }
            kind => Err(serde::ser::Error::custom(no_json_form(kind))),
        }?;
        map.end()
    }
}
