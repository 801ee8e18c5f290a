//! Seeded arguments: spread over all exponents, and dense where a function is interesting or hard.

use std::f64::consts::FRAC_PI_2;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn whole(&mut self, least: i32, most: i32) -> i32 {
        least + (self.word() % (most - least + 1) as u64) as i32
    }

    /// Uniform, with every bit of the significand random.
    pub fn between(&mut self, least: f64, most: f64) -> f64 {
        let x = least + (most - least) * (self.word() as f64 / 2_f64.powi(64));
        f64::from_bits(x.to_bits() ^ self.word() & 0xff)
    }

    /// Of either sign, with a uniform exponent. -1023 gives subnormal numbers.
    pub fn spread(&mut self, least: i32, most: i32) -> f64 {
        f64::from_bits(self.word() & !(0x7ff << 52) | ((self.whole(least, most) + 1023) as u64) << 52)
    }

    fn near(&mut self, x: f64) -> f64 {
        x + x * self.spread(-55, -3)
    }

    /// With a significand cut to a random length.
    fn short(&mut self, x: f64) -> f64 {
        f64::from_bits(x.to_bits() & u64::MAX << self.whole(0, 52))
    }

    /// For a function of one argument that is most interesting between these two.
    pub fn argument(&mut self, least: f64, most: f64) -> f64 {
        let uniform = self.between(least, most);
        let moderate = self.spread(-60, 40);
        match self.whole(0, 15) {
            0..4 => self.spread(-1023, 1023),
            4..9 => uniform,
            9..11 => moderate,
            11 => self.short(moderate),
            12 => self.short(uniform),
            13 => self.near(1_f64.copysign(uniform)),
            14 => self.near(if moderate < 0.0 { least } else { most }),
            _ => self.near(moderate.round() * FRAC_PI_2),
        }
    }

    /// A base and an exponent whose power is mostly within 2^±`range`.
    pub fn power(&mut self, range: i32) -> [f64; 2] {
        let wide = self.spread(-range.min(1023), range.min(1023));
        let x = match self.whole(0, 7) {
            0 => return [wide, self.spread(-1023, 1023)],
            1 => return [self.between(-20.0, 20.0), self.whole(-range / 4, range / 4).into()],
            2 => {
                // Often an exact power or a midpoint.
                let (roots, length) = (self.whole(0, 2), self.whole(1, 27));
                let root =
                    f64::from(self.whole(1, 1 << length)) * 2_f64.powi(self.whole(-range / 4, 4) >> roots);
                let most = 60 / length + 1;
                return [root.powi(1 << roots), f64::from(self.whole(1, most)) / f64::from(1 << roots)];
            }
            3 | 4 => self.near(1.0),
            5 => self.between(0.0, 4.0),
            _ => wide.abs(),
        };
        let size = if wide < 0.0 { self.spread(-60, 5) } else { self.between((-range).into(), range.into()) };
        [x, size / x.log2()]
    }

    /// The coordinates of a point, y first.
    pub fn point(&mut self) -> [f64; 2] {
        let x = self.spread(-1023, 1023);
        match self.whole(0, 4) {
            0 => [self.spread(-1023, 1023), x],
            1 => [x * self.spread(-70, 70), x],
            2 => {
                let (y, x) = (self.spread(-1023, -1000), self.spread(0, 70));
                [self.short(y), self.short(x)]
            }
            _ => [self.between(-4.0, 4.0), self.between(-4.0, 4.0)],
        }
    }
}
