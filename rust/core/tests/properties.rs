//! Seeded properties of the kernels, against plain loops.

use std::sync::Arc;

use offpolicy_core::bounds::betting::{Points, threshold};
use offpolicy_core::resample::{Draws, Size, column_sums};
use offpolicy_core::risk::sort::sort;
use offpolicy_core::scores::{Batch, Column, Layout, Op, Plan, Term};
use offpolicy_core::summary::moments::{Moments, Shape, summarize};
use offpolicy_core::wide::Wide;
use offpolicy_core::workers::Workers;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-9 * a.abs().max(b.abs()) + 1e-18
}

fn weighted_moments(shape: &Arc<Shape>, values: &[f64], weights: &[f64]) -> Moments {
    let terms = vec![Term { value: 0, weight: Some(1) }];
    let plan = Plan { ops: vec![Op::Column(0), Op::Column(1)], terms, sample_weight: None };
    let layout = Layout { rows: values.len(), ..Layout::default() };
    let batch =
        Batch { columns: vec![Column::F64(values), Column::F64(weights)], layout, ..Batch::default() };
    summarize(&Workers::serial(), &plan, &batch, shape).unwrap()
}

fn lower_bound(points: impl IntoIterator<Item = (f64, f64)>, delta: f64) -> f64 {
    let mut all = Points::new(1.0);
    points.into_iter().for_each(|(x, count)| all.push(x, 1.0, count));
    all.lower_bound(threshold(delta, all.units(), false))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn merged_moments_are_those_of_the_whole(rows in vec((-5.0..5.0, 0.01..9.0), 2..3000), cut in 0.0..1.0) {
        let (values, weights): (Vec<f64>, Vec<f64>) = rows.iter().copied().unzip();
        let shape = Arc::new(Shape { terms: 1, ..Shape::default() });
        let cut = 1 + (cut * (rows.len() - 1) as f64) as usize;
        let mut moments = weighted_moments(&shape, &values[cut..], &weights[cut..]);
        moments.merge(&weighted_moments(&shape, &values[..cut], &weights[..cut]));
        let total: f64 = weights.iter().sum();
        let mean = rows.iter().map(|(x, w)| x * w).sum::<f64>() / total;
        let variance = rows.iter().map(|(x, w)| (w * (x - mean) / total).powi(2)).sum();
        let term = moments.terms[0][0];
        prop_assert!(close(term.weighted.mean, mean) && close(term.products.ee, variance));
    }

    #[test]
    fn sorting_keeps_pairs_together(values in vec(prop_oneof![-1e300..1e300, -1.0..1.0, Just(0.0), Just(5e-324)], 1..20_000)) {
        let places: Vec<f64> = (0..values.len()).map(|place| place as f64).collect();
        let (mut sorted, mut origins) = (places.clone(), places.clone());
        sort(&Workers::serial(), [&values, &places], [&mut sorted, &mut origins]).unwrap();
        prop_assert!(sorted.is_sorted());
        prop_assert!(sorted.iter().zip(&origins).all(|(&value, &origin)| values[origin as usize] == value));
        origins.sort_by(f64::total_cmp);
        prop_assert_eq!(origins, places);
    }

    #[test]
    fn replicate_sums_follow_their_counts(column in vec(0.0..1.0, 1..4000), size in 1..5000u64, seed: u64) {
        let (draws, mut counts) = (Draws { seed, units: column.len(), size: Size::Exactly(size) }, vec![0; column.len()]);
        draws.counts(3, &mut counts);
        let (sums, drawn) = column_sums(&Workers::serial(), &draws, &[1, 3], std::slice::from_ref(&column)).unwrap();
        prop_assert_eq!((counts.iter().sum::<u32>(), drawn[1]), (size as u32, size as f64));
        prop_assert!(close(sums[0][1], column.iter().zip(counts).map(|(x, count)| x * f64::from(count)).sum()));
    }

    /// Sums the binomial probabilities of the samples on which the bound fails.
    #[test]
    fn the_betting_bound_errs_at_most_delta(n in 1..60, chance in 0.01..0.99f64, low in 0.0..1.0, delta in 0.01..0.5) {
        let (mut probability, mut failing) = ((1.0 - chance).powi(n), 0.0);
        for k in 0..=n {
            let bound = lower_bound([(1.0, f64::from(k)), (low, f64::from(n - k))], delta);
            failing += if bound > chance + (1.0 - chance) * low { probability } else { 0.0 };
            probability *= f64::from(n - k) / f64::from(k + 1) * chance / (1.0 - chance);
        }
        prop_assert!(failing <= delta);
    }

    #[test]
    fn wide_products_keep_their_logarithm(factors in vec(1e-9..1e3f64, 1..2000)) {
        let product = factors.iter().fold(Wide::ONE, |product, &factor| product * factor.into());
        prop_assert!(close(product.mantissa.log2() + product.exponent, factors.iter().map(|x| x.log2()).sum()));
    }
}

#[test]
fn every_unit_is_drawn_alike() {
    let (units, replicates) = (2500, 400);
    for size in [Size::Same, Size::Poisson] {
        let (draws, mut counts, mut totals) =
            (Draws { seed: 0, units, size }, vec![0; units], vec![0.0; units]);
        for id in 0..replicates {
            draws.counts(id, &mut counts);
            totals.iter_mut().zip(&counts).for_each(|(total, &count)| *total += f64::from(count));
        }
        let expected = replicates as f64;
        let chi_squared: f64 = totals.iter().map(|total| (total - expected).powi(2) / expected).sum();
        assert!((chi_squared - units as f64).abs() < 4.0 * (2.0 * units as f64).sqrt(), "{chi_squared}");
    }
}
