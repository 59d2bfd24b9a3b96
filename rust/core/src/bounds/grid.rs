//! Geometric grids whose nodes are read straight from a number's bits.

/// The nodes are 0, then `2^octave_bits` evenly spaced points in each octave from `2^least_exponent` up.
#[derive(Clone, Copy)]
pub struct Grid {
    pub octave_bits: u32,
    pub least_exponent: i32,
}

impl Grid {
    const fn dropped_bits(self) -> u32 {
        52 - self.octave_bits
    }

    const fn first(self) -> u64 {
        ((1023 + self.least_exponent) as u64) << self.octave_bits
    }

    #[inline]
    pub fn point(self, node: u32) -> f64 {
        if node == 0 {
            0.0
        } else {
            f64::from_bits((self.first() + u64::from(node) - 1) << self.dropped_bits())
        }
    }

    /// The node at or below a finite `value ≥ 0`, and how far the value lies towards the next.
    #[inline]
    pub fn locate(self, value: f64) -> (u32, f64) {
        let (bits, step) = (value.abs().to_bits(), 1u64 << self.dropped_bits());
        match (bits >> self.dropped_bits()).checked_sub(self.first()) {
            Some(above) => (above as u32 + 1, (bits % step) as i64 as f64 / step as f64),
            None => (0, value.abs() / self.point(1)),
        }
    }
}
