//! Numbers with an unbounded exponent, so that long products of weights neither overflow nor vanish.

use crate::record::record;
use std::ops::{Add, Div, Mul};

record! {
/// `mantissa · 2^exponent`. Ordinary numbers keep the exponent 0, and cost little more than an `f64`.
pub struct Wide {
    pub mantissa: f64,
    pub exponent: f64,
}
}

const STEP: f64 = 256.0;
const LARGE: f64 = f64::from_bits((1023 + 256) << 52);
const SMALL: f64 = 1.0 / LARGE;

impl Wide {
    pub const ONE: Self = Self { mantissa: 1.0, exponent: 0.0 };

    #[inline]
    pub fn new(mut mantissa: f64, mut exponent: f64) -> Self {
        while !Self::is_ordinary(mantissa) && mantissa.is_finite() {
            let large = mantissa.abs() > 1.0;
            mantissa *= if large { SMALL } else { LARGE };
            exponent += if large { STEP } else { -STEP };
        }
        Self { mantissa, exponent }
    }

    #[inline(always)]
    pub fn is_ordinary(value: f64) -> bool {
        (value.abs() <= LARGE) & ((value.abs() >= SMALL) | (value == 0.0))
    }

    pub fn is_zero(self) -> bool {
        self.mantissa == 0.0
    }

    /// The value in units of `2^exponent`. It saturates at 0 and infinity.
    #[inline]
    pub fn in_units_of(self, exponent: f64) -> f64 {
        if self.exponent == exponent || self.is_zero() {
            return self.mantissa;
        }
        let half = ((self.exponent - exponent) / 2.0).exp2();
        self.mantissa * half * half
    }

    #[inline]
    pub fn value(self) -> f64 {
        self.in_units_of(0.0)
    }
}

impl From<f64> for Wide {
    #[inline]
    fn from(value: f64) -> Self {
        Self::new(value, 0.0)
    }
}

impl Mul for Wide {
    type Output = Self;
    #[inline]
    fn mul(self, other: Self) -> Self {
        Self::new(self.mantissa * other.mantissa, self.exponent + other.exponent)
    }
}

impl Div for Wide {
    type Output = Self;
    #[inline]
    fn div(self, other: Self) -> Self {
        Self::new(self.mantissa / other.mantissa, self.exponent - other.exponent)
    }
}

impl Add for Wide {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        let leads = other.is_zero() || (!self.is_zero() && self.exponent >= other.exponent);
        let exponent = if leads { self.exponent } else { other.exponent };
        Self::new(self.in_units_of(exponent) + other.in_units_of(exponent), exponent)
    }
}
