//! The quantile behind the calibrated interval: of a gamma distribution with mean 0 and variance 1.

use statrs::distribution::{ContinuousCDF, Gamma, Normal, StudentsT};

/// Below this skew, and above these degrees of freedom, series are exact to 1e-7 and far quicker.
const SLIGHT_SKEW: f64 = 0.01;
const MANY_DEGREES: f64 = 1000.0;
/// Six normal deviations leave a tail of 1e-9, which a float near 1 still resolves.
const FARTHEST: f64 = 6.0;

/// The point that leaves `tail` above it, at the normal level of Student's t with these degrees of freedom.
pub fn quantile(tail: f64, degrees: f64, skew: f64) -> f64 {
    if !skew.is_finite() || degrees < 1.0 {
        return f64::NAN;
    }
    let z = student(tail, degrees);
    if skew.abs() < SLIGHT_SKEW {
        // Cornish and Fisher's series.
        return z + skew * (z * z - 1.0) / 6.0 + skew * skew * (z * z * z - 7.0 * z) / 144.0;
    }
    let shape = 4.0 / (skew * skew);
    let level = Normal::standard().cdf(z.min(FARTHEST) * skew.signum());
    let point = Gamma::new(shape, 1.0).map_or(f64::NAN, |gamma| gamma.inverse_cdf(level));
    skew.signum() * (point - shape) / shape.sqrt()
}

fn student(tail: f64, degrees: f64) -> f64 {
    if degrees < MANY_DEGREES {
        return StudentsT::new(0.0, 1.0, degrees).map_or(f64::NAN, |t| -t.inverse_cdf(tail));
    }
    let z = -Normal::standard().inverse_cdf(tail);
    let first = (z.powi(3) + z) / 4.0;
    let second = (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / 96.0;
    z + first / degrees + second / (degrees * degrees)
}
