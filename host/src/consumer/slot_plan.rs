//! The type and the memory of a result, before it is computed.

use mathblocks_ops::runtime::{Plan, Size, Sketch};

use crate::catalog::Argument;
use crate::plan::Room;
use crate::{Error, ErrorKind, Kind, Operation, Result, Type, Value};

/// What a slot will hold, and the memory that it needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SlotPlan {
    ty: Type,
    pub(super) room: Room,
    sketch: Sketch,
    knowledge: Knowledge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Knowledge {
    /// The value is invalid whatever the data.
    Invalid,
    Exact,
    /// The sizes are upper bounds, or unknown.
    Bounds,
}

impl SlotPlan {
    /// A slot that holds this value.
    pub fn of(value: &Value) -> Self {
        let knowledge = if value.is_valid() { Knowledge::Exact } else { Knowledge::Invalid };
        Self {
            ty: value.ty(),
            room: Room { capacity: value.count(), scratch_words: 0 },
            sketch: value.sketch(),
            knowledge,
        }
    }

    /// This plan with room for more elements: for a size that a computed count decides, or a graph
    /// with unusually many edges.
    ///
    /// # Errors
    /// If `capacity` exceeds 2^31 - 1.
    pub fn with_capacity(mut self, capacity: usize) -> Result<Self> {
        self.room = self.room.grown_to(capacity)?;
        let bound = Size::Known(self.room.capacity as i64);
        if self.knowledge == Knowledge::Bounds {
            match self.ty.kind() {
                Kind::Graph => self.sketch.sizes[1] = bound,
                Kind::Matrix | Kind::ComplexMatrix => self.sketch.sizes = [bound; 2],
                _ => self.sketch.sizes[0] = bound,
            }
        }
        Ok(self)
    }

    /// The type, with the sizes that are known.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// The elements to reserve. It is 0 where a count that is computed decides the size.
    pub fn capacity(&self) -> usize {
        self.room.capacity
    }

    /// The scratch to reserve. It is enough for any operands that are no larger than those planned.
    pub fn scratch_bytes(&self) -> usize {
        8 * self.room.scratch_words
    }
}

impl Operation {
    /// The result's type, for operands of these types.
    ///
    /// # Errors
    /// If they are unfit in number, kind, unit or shape.
    pub fn result_type(self, operands: &[Type]) -> Result<Type> {
        self.resolve(&operands.iter().map(|&ty| Argument { ty, constant: None }).collect::<Vec<_>>())
    }

    /// The result's type and memory, by the rules that the workers use.
    ///
    /// # Errors
    /// If the operands are unfit, the result is too large, or their sizes are too uncertain to bound the scratch.
    pub fn plan(self, operands: &[SlotPlan]) -> Result<SlotPlan> {
        let argument = |operand: &SlotPlan| Argument { ty: operand.ty, constant: operand.sketch.value };
        let ty = self.resolve(&operands.iter().map(argument).collect::<Vec<_>>())?;
        let any = |knowledge| operands.iter().any(|operand| operand.knowledge == knowledge);
        let sketches: Vec<_> = operands.iter().map(|operand| operand.sketch).collect();
        // Scratch ignores scalars' values, so it still suffices if the consumer changes them later.
        let sizes_only: Vec<_> = sketches.iter().map(|&sketch| Sketch { value: None, ..sketch }).collect();
        let invalid =
            SlotPlan { ty, room: Room::default(), sketch: Sketch::UNKNOWN, knowledge: Knowledge::Invalid };
        let general = match (self.0.plan)(&sizes_only) {
            _ if any(Knowledge::Invalid) => return Ok(invalid),
            Ok(plan) if plan.scratch != Size::Unknown => plan,
            Err(_) if !any(Knowledge::Bounds) => return Ok(invalid),
            _ => {
                let message = "the operands' sizes are too uncertain to plan with: give them capacities, or plan with sample values";
                return Err(Error::from(ErrorKind::Unsupported(message.into())).at(self.id()));
            }
        };
        let plan = Plan { scratch: general.scratch, ..(self.0.plan)(&sketches).unwrap_or(general) };
        let exact = !any(Knowledge::Bounds) && !plan.bounded && plan.capacity != Size::Unknown;
        let knowledge = if exact { Knowledge::Exact } else { Knowledge::Bounds };
        Ok(SlotPlan {
            ty,
            room: Room::of(&plan).map_err(|error| error.at(self.id()))?,
            sketch: plan.result,
            knowledge,
        })
    }
}
