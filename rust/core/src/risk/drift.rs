//! The wild bootstrap of a CDF that is forecast by regression on time.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::Result;
use crate::resample::mix;
use crate::scores::Matrix;
use crate::workers::Workers;

/// Episode `i` has the residual `weightᵢ·1{keyᵢ ≤ k} − designᵢ·coefficientsₖ` at key `k`.
pub struct Regression<'a> {
    pub weights: &'a [f64],
    pub keys: &'a [u32],
    /// How much each episode counts in the forecast.
    pub leverage: &'a [f64],
    pub design: Matrix<'a>,
    /// One line for each key.
    pub coefficients: Matrix<'a>,
}

/// For each replicate, the forecast's largest change over the keys when residuals flip signs at random.
pub fn largest_deviations(
    workers: &Workers,
    fit: &Regression,
    replicates: u64,
    seed: u64,
) -> Result<Vec<f64>> {
    let keys = fit.coefficients.values.len() / fit.coefficients.width;
    workers.map(fit.design.values.len() * replicates as usize, 0..replicates, |id| {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(mix(seed, id));
        let (mut jumps, mut trend) = (vec![0.0; keys], vec![0.0; fit.design.width]);
        for (row, (&key, weight)) in fit.keys.iter().zip(fit.weights).enumerate() {
            let signed = fit.leverage[row] * if rng.random() { 1.0 } else { -1.0 };
            jumps[key as usize] += signed * weight;
            trend.iter_mut().zip(fit.design.line(row)).for_each(|(total, x)| *total += signed * x);
        }
        let mut observed = 0.0;
        let deviations = jumps.iter().enumerate().map(|(key, jump)| {
            observed += jump;
            (observed - crate::lanes::short_dot(&trend, fit.coefficients.line(key))).abs()
        });
        Ok(deviations.fold(0.0, f64::max))
    })
}
