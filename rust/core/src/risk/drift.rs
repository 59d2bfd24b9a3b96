//! The wild bootstrap of a CDF that is forecast by regression on time.

use crate::lanes::Lanes;
use crate::resample::mix;
use crate::scores::Matrix;
use crate::workers::Workers;
use crate::{Result, vectorised};

/// This many replicates share a sweep over the episodes.
const TOGETHER: usize = 16;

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
    replicates: usize,
    seed: u64,
) -> Result<Vec<f64>> {
    let groups = 0..replicates.div_ceil(TOGETHER) as u64;
    let by_group = workers.map(fit.design.values.len() * replicates, groups, |group| {
        deviations(workers, fit, mix(seed, group))
    })?;
    Ok(by_group.iter().flat_map(|lanes| lanes.0).take(replicates).collect())
}

vectorised! {
fn deviations(workers: &Workers, fit: &Regression, seed: u64) -> Result<Lanes<TOGETHER>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut jumps = vec![Lanes::ZERO; fit.coefficients.values.len() / fit.coefficients.width];
    let mut trend = vec![Lanes::ZERO; fit.design.width];
    for (row, (&key, &weight)) in fit.keys.iter().zip(fit.weights).enumerate() {
        workers.proceed()?;
        let (signs, leverage) = (rng.u64(..), fit.leverage[row].to_bits());
        let signed = Lanes(std::array::from_fn(|lane| f64::from_bits(leverage ^ (signs >> lane) << 63)));
        jumps[key as usize] = jumps[key as usize] + signed * Lanes::splat(weight);
        for (total, &x) in trend.iter_mut().zip(fit.design.line(row)) {
            *total = *total + signed * Lanes::splat(x);
        }
    }
    let (mut observed, mut largest) = (Lanes::ZERO, Lanes::ZERO);
    for (key, &jump) in jumps.iter().enumerate() {
        observed = observed + jump;
        let gap = trend.iter().zip(fit.coefficients.line(key)).fold(observed, |gap, (&total, &slope)| gap - total * Lanes::splat(slope));
        largest = largest.max(gap).max(Lanes::ZERO - gap);
    }
    Ok(largest)
}
}
