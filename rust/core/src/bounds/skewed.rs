//! The quantile behind the calibrated interval: of a gamma distribution with mean 0 and variance 1.

use rustc_hash::FxHashMap;
use statrs::distribution::{ContinuousCDF, Gamma, Normal, StudentsT};

/// Below this skew, and from these degrees of freedom on, series are right to a millionth and far quicker.
const SLIGHT_SKEW: f64 = 0.35;
const MANY_DEGREES: f64 = 200.0;
/// Six normal deviations leave a tail of 1e-9, which a float near 1 still resolves.
const FARTHEST: f64 = 6.0;

/// For each skew, the point that leaves `tail` above it, at the normal level of Student's t.
pub fn quantiles(tail: f64, degrees: &[f64], skews: &[f64]) -> Vec<f64> {
    let normal = -Normal::standard().inverse_cdf(tail);
    let mut known = FxHashMap::default();
    let mut student = |degrees: f64| {
        if degrees >= MANY_DEGREES {
            return student_series(normal, degrees);
        }
        let exact = || StudentsT::new(0.0, 1.0, degrees).map_or(f64::NAN, |t| -t.inverse_cdf(tail));
        *known.entry(degrees.to_bits()).or_insert_with(exact)
    };
    degrees.iter().zip(skews).map(|(&degrees, &skew)| gamma(student(degrees), skew)).collect()
}

/// At the level of the normal quantile `z`.
fn gamma(z: f64, skew: f64) -> f64 {
    if !(z + skew).is_finite() {
        return f64::NAN;
    }
    if skew == 0.0 {
        return z;
    }
    let z = z.min(FARTHEST);
    if skew.abs() < SLIGHT_SKEW {
        return gamma_series(z, skew);
    }
    let shape = 4.0 / (skew * skew);
    let level = Normal::standard().cdf(z * skew.signum());
    let point = Gamma::new(shape, 1.0).map_or(f64::NAN, |gamma| gamma.inverse_cdf(level));
    skew.signum() * (point - shape) / shape.sqrt()
}

/// `terms[0] + terms[1]·x + …`
fn polynomial(terms: &[f64], x: f64) -> f64 {
    terms.iter().rev().fold(0.0, |sum, term| sum * x + term)
}

/// Cornish and Fisher's expansion.
fn gamma_series(z: f64, skew: f64) -> f64 {
    let in_square = |terms: &[f64]| polynomial(terms, z * z);
    let terms = [
        z,
        in_square(&[-1.0, 1.0]) / 6.0,
        z * in_square(&[-7.0, 1.0]) / 144.0,
        -in_square(&[-16.0, 7.0, 3.0]) / 6480.0,
        z * in_square(&[-433.0, 256.0, 9.0]) / 622_080.0,
        in_square(&[1472.0, -923.0, -243.0, 12.0]) / 6_531_840.0,
        -z * in_square(&[-289_717.0, -289_517.0, 4353.0, 3753.0]) / 9_405_849_600.0,
    ];
    polynomial(&terms, skew)
}

/// The same for Student's t.
fn student_series(z: f64, degrees: f64) -> f64 {
    let in_square = |terms: &[f64]| polynomial(terms, z * z);
    let terms = [
        1.0,
        in_square(&[1.0, 1.0]) / 4.0,
        in_square(&[3.0, 16.0, 5.0]) / 96.0,
        in_square(&[-15.0, 17.0, 19.0, 3.0]) / 384.0,
    ];
    z * polynomial(&terms, 1.0 / degrees)
}
