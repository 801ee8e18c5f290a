//! Instruction sets of the CPU, chosen at run time.

/// An instruction set that this processor has. It changes the speed and never the bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    /// The names of all instruction sets, narrowest first.
    pub const NAMES: [&str; 3] = ["baseline", "avx2", "avx512"];

    /// The widest instruction set of this processor.
    pub fn best() -> Self {
        Self::named("avx512").or_else(|| Self::named("avx2")).unwrap_or(Self(Level::Baseline))
    }

    /// The instruction set of that name, if this processor has it.
    #[inline]
    pub fn named(name: &str) -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        {
            use std::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2");
            let avx2 = avx2 && has!("lzcnt") && has!("popcnt");
            match name {
                "avx2" if avx2 => return Some(Self(Level::Avx2)),
                "avx512" if avx2 && has!("avx512f") && has!("avx512dq") && has!("avx512vl") => {
                    return Some(Self(Level::Avx512));
                }
                _ => {}
            }
        }
        (name == "baseline").then_some(Self(Level::Baseline))
    }

    /// Its entry in [`NAMES`](Self::NAMES).
    pub fn name(self) -> &'static str {
        Self::NAMES[self.0 as usize]
    }

    #[cfg(target_arch = "x86_64")]
    pub(super) fn has_avx512(self) -> bool {
        self.0 == Level::Avx512
    }

    /// Runs `work`, compiled for this instruction set as far as it is inlined: mark it and what it
    /// calls `#[inline(always)]`. Passing a `&mut` slice as `target` tells the compiler that nothing
    /// else overlaps it, which loops need in order to vectorise.
    #[inline(always)]
    pub(crate) fn run<T, R>(self, target: T, work: impl Fn(T) -> R) -> R {
        #[inline(never)]
        fn baseline<T, R>(target: T, work: impl Fn(T) -> R) -> R {
            work(target)
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
        fn avx2<T, R>(target: T, work: impl Fn(T) -> R) -> R {
            work(target)
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512dq,avx512vl")]
        fn avx512<T, R>(target: T, work: impl Fn(T) -> R) -> R {
            work(target)
        }
        match self.0 {
            Level::Baseline => baseline(target, work),
            // SAFETY: only `named` makes this level, after detecting these features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { avx2(target, work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512(target, work) },
        }
    }
}
