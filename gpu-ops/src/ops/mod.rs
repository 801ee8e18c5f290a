//! Every operation, in modules named for their subjects.

/// What the modules below need.
mod prelude {
    pub(crate) use crate::declare::kinds::{Done, finite};
    pub(crate) use crate::declare::operations;
    pub(crate) use crate::memory::{In, Out, Scratch, Source, from_fn, indices, words};
    pub(crate) use crate::outcome::{Outcome, Reason, require};
    pub(crate) use crate::team::{Fill, Lane, Team, sort_scratch};
}

macro_rules! subjects {
    ($($module:ident),+ $(,)?) => {
        /// Runs the operation with these numbers, and tells whether there is one of the launch's arity.
        ///
        /// # Safety
        /// See [`Launch`](crate::entry::Launch).
        #[allow(unsafe_code)]
        #[inline]
        pub unsafe fn dispatch(thread: crate::arch::Thread, numbers: (i32, i32), launch: crate::entry::Launch) -> bool {
            // SAFETY: the caller's duty.
            unsafe { $($module::dispatch(thread, numbers, launch))||+ }
        }

        /// Every operation.
        #[cfg(not(target_arch = "nvptx64"))]
        pub fn declarations() -> impl Iterator<Item = &'static crate::declare::contract::Declaration> {
            [$($module::DECLARATIONS),+].into_iter().flatten()
        }
    };
}

mod correlation;
mod linear_systems;
mod matrix_products;
mod rolling;
mod scalar_arithmetic;
mod vector_construction;
mod vector_elementwise;
mod vector_order;
mod vector_sums;

subjects! {
    correlation,
    linear_systems,
    matrix_products,
    rolling,
    scalar_arithmetic,
    vector_construction,
    vector_elementwise,
    vector_order,
    vector_sums,
}
