//! The [`operations!`] macro. `docs/architecture.md` explains its notation.

/// Declares a module's operations, and derives their plans, entry points and catalog entries.
macro_rules! operations {
    ($(
        $(#[doc = $doc:literal])+
        #[operation($id:literal, family = $family:literal, opcode = $opcode:literal, $accuracy:ident, $cost:literal)]
        $(#[invalid($invalid:literal)])?
        $(#[sequential($sequential:literal)])?
        $(#[derivative($derivative:literal $(, flat($($flat:ident),+))?)])?
        #[cases($($case:literal),+ $(,)?)]
        $(#[samples($($sampled:ident = $sample:expr),+ $(,)?)])?
        $(#[largest($largest:literal)])?
        fn $name:ident(
            $($operand:ident: $kind:ident $([$($letter:tt),+])? $(($($unit:tt)+))?),+ $(,)?
        ) -> $result:ident $([$($size:expr),+])? $(($($result_unit:tt)+))?
        { $($body:tt)+ }
    )+) => {
        $(
            // Braces keep the name out of the way of functions.
            #[allow(non_camel_case_types)]
            pub(crate) struct $name {}

            impl $name {
                const ID: &str = $id;
            }

            $crate::declare::form! {
                $name $family $opcode ($($operand: $kind [$($($letter)+)?])+) -> $result [$($($size),+)?] { $($body)+ }
            }

            // These pass their caller's duties on.
            #[cfg(mathblocks_entries)]
            #[allow(unsafe_code)]
            impl $name {
                #[unsafe(export_name = concat!("mathblocks_kernel_", $family, "_", $opcode))]
                unsafe extern "ptx-kernel" fn kernel(launch: $crate::entry::Launch) {
                    unsafe { $crate::entry::on_device::<$name>($crate::arch::Thread, launch) }
                }

                /// The dispatcher calls this by name, so that the builder can leave the operation out.
                #[unsafe(export_name = concat!("mathblocks_operation_", $family, "_", $opcode))]
                #[inline(never)]
                unsafe extern "C" fn dispatched(inputs: *const *const $crate::Slot, output: *mut $crate::Slot) {
                    unsafe { $crate::consumer::run_in_block::<$name>(inputs, output) }
                }

                /// What a batch, a population or a panel is linked to.
                #[unsafe(export_name = concat!("mathblocks_task_", $family, "_", $opcode))]
                unsafe extern "C" fn task(launch: $crate::entry::LaunchWith) {
                    unsafe { $crate::entry::on_device::<$name>($crate::arch::Thread, launch.0) }
                }
            }
        )+

        /// Runs the operation with this family, opcode and arity, if this module has it.
        #[cfg(mathblocks_entries)]
        #[allow(unsafe_code)]
        #[inline]
        pub(super) unsafe fn dispatch(call: (i32, i32, i32), inputs: *const *const $crate::Slot, output: *mut $crate::Slot) -> bool {
            match call {
                $(($family, $opcode, arity) if arity as usize == <$name as $crate::declare::Operation>::OPERANDS.len() => {
                    // SAFETY: the caller's duty.
                    unsafe { $name::dispatched(inputs, output) }
                })+
                _ => return false,
            }
            true
        }

        #[cfg(not(target_arch = "nvptx64"))]
        pub(super) fn declarations() -> impl Iterator<Item = &'static $crate::declare::contract::Declaration> {
            DECLARATIONS.iter()
        }

        #[cfg(not(target_arch = "nvptx64"))]
        static DECLARATIONS: &[$crate::declare::contract::Declaration] = {
            #[allow(unused_imports)]
            use $crate::declare::contract::{Accuracy, Declaration, Derivative, Parameter, Sample::*};
            use $crate::declare::kinds::{self, OperandKind};
            &[$(Declaration {
                id: $name::ID,
                family: $family,
                opcode: $opcode,
                accuracy: Accuracy::$accuracy,
                cost: $cost,
                doc: concat!($($doc),+),
                invalid: concat!($($invalid)?),
                sequential: $crate::declare::first!($(Some($sequential),)? None),
                derivative: $crate::declare::first!(
                    $(Some(Derivative { formula: $derivative, flat: &[$($(stringify!($flat)),+)?] }),)? None
                ),
                operands: &[$(Parameter {
                    name: stringify!($operand),
                    kind: kinds::$kind::KIND,
                    whole: kinds::$kind::WHOLE,
                    sizes: kinds::shown_sizes::<kinds::$kind>(&[$($(stringify!($letter)),+)?]),
                    unit: stringify!($($($unit)+)?),
                }),+],
                result: Parameter {
                    name: "",
                    kind: kinds::$result::KIND,
                    whole: false,
                    sizes: kinds::shown_sizes::<kinds::$result>(&[$($(stringify!($size)),+)?]),
                    unit: stringify!($($($result_unit)+)?),
                },
                takes_columns: kinds::$result::COLUMNS,
                cases: &[$($case),+],
                samples: &[$($((stringify!($sampled), $sample)),+)?],
                largest: $crate::declare::first!($($largest,)? usize::MAX),
                form: $name::FORM,
                plan: <$name as $crate::declare::Operation>::plan,
                cpu: $crate::entry::on_cpu::<$name>,
                device: $crate::entry::on_device::<$name>,
            }),+]
        };
    };
}

/// Gathers the operations of some modules.
macro_rules! subjects {
    ($($module:ident),+ $(,)?) => {
        /// Runs the operation with this family, opcode and arity, and tells whether there is one.
        ///
        /// # Safety
        /// As for the dispatcher.
        #[cfg(mathblocks_entries)]
        #[allow(unsafe_code)]
        #[inline]
        pub unsafe fn dispatch(call: (i32, i32, i32), inputs: *const *const $crate::Slot, output: *mut $crate::Slot) -> bool {
            // SAFETY: the caller's duty.
            unsafe { $($module::dispatch(call, inputs, output))||+ }
        }

        /// The operations' declarations.
        #[cfg(not(target_arch = "nvptx64"))]
        pub fn declarations() -> impl Iterator<Item = &'static $crate::declare::contract::Declaration> {
            core::iter::empty()$(.chain($module::declarations()))+
        }
    };
}

/// Turns each of the three forms of body into a general one.
macro_rules! form {
    (
        $name:ident $family:literal $opcode:literal ($($operand:ident: $kind:ident $letters:tt)+)
        -> $result:ident $sizes:tt { each as $function:ty }
    ) => {
        const _: () = {
            use $crate::declare::elementwise::Elementwise;

            assert!(<$function>::ARITY == <$name as $crate::declare::Operation>::OPERANDS.len());

            #[cfg(mathblocks_entries)]
            #[allow(unsafe_code)]
            impl $name {
                #[unsafe(export_name = concat!("mathblocks_step_", $family, "_", $opcode))]
                extern "C" fn exported_step(a: f64, b: f64, c: f64, d: f64) -> f64 {
                    <$function>::step([a, b, c, d])
                }

                #[unsafe(export_name = concat!("mathblocks_fast_", $family, "_", $opcode))]
                extern "C" fn exported_fast(a: f64, b: f64, c: f64, d: f64) -> f64 {
                    <$function>::fast([a, b, c, d])
                }

                #[unsafe(export_name = concat!("mathblocks_slow_", $family, "_", $opcode))]
                extern "C" fn exported_slow(a: f64, b: f64, c: f64, d: f64) -> f64 {
                    <$function>::slow([a, b, c, d])
                }
            }

            $crate::declare::general! {
                $name Elementwise($crate::declare::element_function::ElementFunction::of::<$function>());
                ($($operand: $kind $letters)+) -> $result $sizes {
                    |team, out, _| $crate::declare::apply!([$($kind)+] -> $result, $function, team, out, $($operand: $kind)+)
                }
            }
        };
    };
    ($name:ident $family:literal $opcode:literal $operands:tt -> $result:ident $sizes:tt { each $element:expr }) => {
        $crate::declare::form! { @each $name $family $opcode $operands -> $result $sizes Tested, false, $element, $element }
    };
    (
        $name:ident $family:literal $opcode:literal $operands:tt -> $result:ident $sizes:tt
        { each $element:expr; invalid operands are $treatment:ident }
    ) => {
        $crate::declare::form! {
            @each $name $family $opcode $operands -> $result $sizes $treatment, false, $element, $element
        }
    };
    (
        $name:ident $family:literal $opcode:literal $operands:tt -> $result:ident $sizes:tt
        { each $fast:expr => $slow:expr }
    ) => {
        $crate::declare::form! {
            @each $name $family $opcode $operands -> $result $sizes Tested, true, match $fast { (value, true) => value, (_, false) => f64::NAN }, $slow
        }
    };
    (
        @each $name:ident $family:literal $opcode:literal ($($operand:ident: $kind:ident $letters:tt)+)
        -> $result:ident $sizes:tt $treatment:ident, $has_slow:literal, $fast:expr, $slow:expr
    ) => {
        const _: () = {
            use $crate::declare::elementwise::{Elements, Elementwise, InvalidOperand, Words};
            use $crate::declare::kinds;

            impl Elementwise for $name {
                const ARITY: usize = <Self as $crate::declare::Operation>::OPERANDS.len();
                const OWNER: &str = Self::ID;
                const HAS_SLOW: bool = $has_slow;
                const INVALID_OPERAND: InvalidOperand = InvalidOperand::$treatment;

                #[inline(always)]
                #[allow(unused_variables)]
                fn fast([$($operand,)+ ..]: Words) -> f64 {
                    $(let $operand = kinds::$kind::item($operand);)+
                    kinds::$result::word($fast)
                }

                #[inline(always)]
                #[allow(unused_variables)]
                fn slow([$($operand,)+ ..]: Words) -> f64 {
                    $(let $operand = kinds::$kind::item($operand);)+
                    kinds::$result::word($slow)
                }
            }
        };

        $crate::declare::form! {
            $name $family $opcode ($($operand: $kind $letters)+) -> $result $sizes { each as $name }
        }
    };
    (
        $name:ident $family:literal $opcode:literal ($($operand:ident: $kind:ident $letters:tt)+)
        -> $result:ident $sizes:tt { $(requires $requires:expr;)? reduce $term:expr => $reduction:expr }
    ) => {
        const _: () = {
            use $crate::declare::elementwise::{Elements, Words, pad};
            use $crate::declare::kinds::{self, ResultKind};
            use $crate::entry::reduction::Reduction;
            use $crate::memory::Source;

            impl Reduction for $name {
                #[inline(always)]
                fn reduce(
                    team: &impl $crate::team::Team,
                    elements: impl Source<Item = Words>,
                ) -> $crate::outcome::Outcome<<Self::Kind as ResultKind>::Value> {
                    $reduction(team, elements.map(#[inline(always)] |[$($operand,)+ ..]: Words| {
                        $(let $operand = kinds::$kind::item($operand);)+
                        $term
                    }))
                }
            }

            #[cfg(mathblocks_entries)]
            #[allow(unsafe_code)]
            #[unsafe(export_name = concat!("mathblocks_reduce_", $family, "_", $opcode))]
            unsafe extern "ptx-kernel" fn after_chain(launch: $crate::entry::LaunchWith) {
                // SAFETY: the caller's duty.
                unsafe { $crate::entry::symbols::reduce::<$name>(launch) }
            }

            $crate::declare::general! {
                $name Reduction($crate::entry::reduction::ChainEnd::of::<$name>());
                ($($operand: $kind $letters)+) -> $result $sizes {
                    $(requires $requires;)?
                    |team, _, _| {
                        let operands = ($(kinds::$kind::words($operand),)+);
                        Self::reduce(team, operands.map(#[inline(always)] |($($operand,)+)| pad([$($operand),+])))
                    }
                }
            }
        };
    };
    ($name:ident $family:literal $opcode:literal $operands:tt -> $result:ident $sizes:tt $body:tt) => {
        $crate::declare::general! { $name General; $operands -> $result $sizes $body }
    };
}

/// The body of an element-wise operation. Where operands and result are all arrays of numbers, the CPU
/// runs the same compiled loop as chains do.
macro_rules! apply {
    ([$(Vector)+] -> Vector, $function:ty, $team:ident, $out:ident, $($operand:ident: $kind:ident)+) => {
        $crate::declare::elementwise::apply_to_numbers::<$function, _>($team, $out, [$($operand),+])
    };
    ([$(Matrix)+] -> Matrix, $function:ty, $team:ident, $out:ident, $($operand:ident: $kind:ident)+) => {
        $crate::declare::elementwise::apply_to_numbers::<$function, _>($team, $out, [$($operand),+])
    };
    ($kinds:tt -> $result:ident, $function:ty, $team:ident, $out:ident, $($operand:ident: $kind:ident)+) => {{
        use $crate::declare::elementwise::{Elements, pad};
        use $crate::declare::kinds;

        let operands = ($(kinds::$kind::words($operand),)+);
        let words = $crate::memory::Source::map(operands, |($($operand,)+)| pad([$($operand),+]));
        kinds::$result::apply::<$function>($team, $out, words)
    }};
}

/// Implements [`Operation`](super::Operation) for a general body.
macro_rules! general {
    (
        $name:ident $form:ident $(($function:expr))?; ($($operand:ident: $kind:ident [$($letter:tt)*])+)
        -> $result:ident [$($size:expr),*] {
            $(requires $requires:expr;)?
            $(scratch $scratch_words:expr $(, if $spared:expr => $fewer_words:expr)?;)?
            $(work $work:expr;)?
            |$team:pat_param, $out:pat_param, $scratch:pat_param| $body:expr
        }
    ) => {
        #[cfg(not(target_arch = "nvptx64"))]
        impl $name {
            const FORM: $crate::declare::contract::Form = $crate::declare::contract::Form::$form $(($function))?;
        }

        #[allow(unused_variables, unused_mut, unused_assignments, unused_imports, clippy::let_unit_value)]
        impl $crate::declare::Operation for $name {
            const OPERANDS: &[$crate::Kind] =
                &[$(<$crate::declare::kinds::$kind as $crate::declare::kinds::OperandKind>::KIND),+];
            const HAS_OPTIONAL_OPERANDS: bool =
                $(<$crate::declare::kinds::$kind as $crate::declare::kinds::OperandKind>::IS_OPTIONAL)&&+;
            type Kind = $crate::declare::kinds::$result;

            #[inline(always)]
            fn plan(
                operands: &[$crate::declare::plan::Sketch],
            ) -> Result<$crate::declare::plan::Plan, $crate::Reason> {
                use $crate::declare::kinds::{self, OperandKind};
                use $crate::declare::plan::{Plan, Settled, Size};
                use $crate::declare::{first, letter};

                let [$($operand,)+ ..] = operands else { return Err($crate::Reason::SizeMismatch) };
                $($(letter!(let mut $letter = Size::Unknown);)*)+
                $(let mut axis = 0; $(letter!(meet $letter, $operand.sizes[axis]); axis += 1;)*)+
                // Before the operands' values come into scope: a consumer plans scratch without them.
                let mut scratch = first!($($scratch_words,)? Size::Known(0));
                $(let $operand = kinds::$kind::planned($operand)?;)+
                let mut holds = || {
                    $($(letter!(let mut $letter = Settled::settled($letter)?);)*)+
                    $(let $operand = Settled::settled($operand)?;)+
                    $($(if $spared {
                        scratch = Size::Known($fewer_words);
                    })?)?
                    Some(first!($($requires,)? true))
                };
                let holds = holds();
                let plan = Plan::new(Self::Kind::KIND, &[$(($size).into()),*], scratch, first!($($work,)? Size::Known(0)))?;
                if holds == Some(false) { Err($crate::Reason::Domain) } else { Ok(plan) }
            }

            #[inline(always)]
            fn body<T: $crate::team::Team>(
                $team: &T,
                mut operands: $crate::declare::kinds::Operands,
                $out: <Self::Kind as $crate::declare::kinds::ResultKind>::Out<'_>,
                $scratch: $crate::memory::Scratch,
            ) -> $crate::outcome::Outcome<<Self::Kind as $crate::declare::kinds::ResultKind>::Value> {
                $(
                    let ($operand, sizes) = operands.take::<$crate::declare::kinds::$kind>()?;
                    let mut axis = 0;
                    $($crate::declare::letter!(let mut $letter = sizes[axis]); axis += 1;)*
                )+
                $body
            }
        }
    };
}

/// Binds or checks one size of an operand, which is a letter or a number.
macro_rules! letter {
    (let mut $letter:ident = $value:expr) => {
        let mut $letter = $value;
    };
    (let mut $number:literal = $value:expr) => {};
    (meet $letter:ident, $size:expr) => {
        $letter = $letter.meet($size)?
    };
    (meet $number:literal, $size:expr) => {
        $crate::declare::plan::Size::Known($number).meet($size)?
    };
}

/// An optional clause, or else its default.
macro_rules! first {
    ($first:expr $(, $default:expr)?) => {
        $first
    };
}

pub(crate) use {apply, first, form, general, letter, operations, subjects};
