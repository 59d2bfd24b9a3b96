//! The least and greatest value of a statistic over the CDFs in a band.

use super::named::ordered;
use crate::risk::{Cdf, Statistic};

/// `worst` is the band's upper edge, and `best` its lower. Entropy is unbounded without a `support`.
pub fn bounds([worst, best]: [Cdf; 2], statistic: Statistic, support: Option<&[f64]>) -> (f64, f64) {
    ordered(match statistic {
        Statistic::Variance => variance(&pieces(worst, best)),
        Statistic::Range(low, high) => {
            ((worst.quantile(high) - best.quantile(low)).max(0.0), best.quantile(high) - worst.quantile(low))
        }
        Statistic::Entropy => support.map_or((0.0, f64::INFINITY), |support| entropy(worst, best, support)),
        // The rest rise with every quantile.
        _ => (worst.statistic(statistic), best.statistic(statistic)),
    })
}

/// Stretches of levels over which both edges' quantiles are constant: length, least and greatest quantile.
fn pieces(worst: Cdf, best: Cdf) -> Vec<[f64; 3]> {
    let mut levels: Vec<f64> =
        [worst, best].iter().flat_map(|edge| edge.cumulative.iter().map(|mass| mass / edge.total)).collect();
    levels.push(0.0);
    levels.sort_by(f64::total_cmp);
    let piece = |pair: &[f64]| {
        let middle = pair[0].midpoint(pair[1]);
        let (low, high) = ordered((worst.quantile(middle), best.quantile(middle)));
        [pair[1] - pair[0], low, high]
    };
    levels.windows(2).filter(|pair| pair[1] > pair[0]).map(piece).collect()
}

/// `min_c ∫(c − quantile(c))²`, for a choice of quantile that makes it convex.
/// Between `knots` the choice does not change, so the minimum is a weighted mean, or a knot.
fn minimise(pieces: &[[f64; 3]], mut knots: Vec<f64>, quantile: impl Fn(f64, f64, f64) -> f64) -> f64 {
    knots.retain(|knot| knot.is_finite());
    knots.sort_by(f64::total_cmp);
    let gaps = |c: f64| pieces.iter().map(move |&[length, low, high]| (length, c, low, high));
    let integral = |c: f64, power| {
        gaps(c).map(|(length, c, low, high)| length * (c - quantile(c, low, high)).powi(power)).sum::<f64>()
    };
    let rising = knots.partition_point(|&knot| integral(knot, 1) < 0.0);
    let left = rising.checked_sub(1).map_or(f64::NEG_INFINITY, |knot| knots[knot]);
    let right = knots.get(rising).copied().unwrap_or(f64::INFINITY);
    let inside = if left.is_finite() && right.is_finite() {
        left.midpoint(right)
    } else if left.is_finite() {
        left + left.abs() + 1.0
    } else {
        right - right.abs() - 1.0
    };
    let pulling: f64 =
        gaps(inside).filter(|&(_, c, low, high)| quantile(c, low, high) != c).map(|gap| gap.0).sum();
    if pulling == 0.0 {
        0.0
    } else {
        integral((inside - integral(inside, 1) / pulling).clamp(left, right), 2)
    }
}

fn variance(pieces: &[[f64; 3]]) -> (f64, f64) {
    let ends: Vec<f64> = pieces.iter().flat_map(|piece| [piece[1], piece[2]]).collect();
    let middles = pieces.iter().map(|piece| piece[1].midpoint(piece[2])).collect();
    let farthest = |c: f64, low: f64, high: f64| if c - low > high - c { low } else { high };
    let high = if ends.iter().all(|end| end.is_finite()) {
        minimise(pieces, middles, farthest)
    } else {
        f64::INFINITY
    };
    let low = if ends.iter().any(|end| end.is_finite()) { minimise(pieces, ends, f64::clamp) } else { 0.0 };
    (low, high)
}

/// The most even distribution is the taut string through the band. No mass exceeds its largest jump.
fn entropy(worst: Cdf, best: Cdf, support: &[f64]) -> (f64, f64) {
    let mut gates = vec![(0.0, 0.0)];
    gates.extend(
        support[..support.len() - 1]
            .iter()
            .map(|&v| ordered((best.probability_up_to(v), worst.probability_up_to(v)))),
    );
    gates.push((1.0, 1.0));
    let largest_mass = gates.windows(2).map(|pair| pair[1].1 - pair[0].0).fold(0.0, f64::max);
    let (mut anchor, mut height, mut most) = (0, 0.0, 0.0);
    while anchor < support.len() {
        // The steepest floor and the flattest ceiling seen from the anchor, with their gates.
        let (mut floor, mut ceiling) = ((f64::NEG_INFINITY, anchor), (f64::INFINITY, anchor));
        let mut bend = None;
        for (gate, &(low, high)) in gates.iter().enumerate().skip(anchor + 1) {
            let (low, high) =
                ((low - height) / (gate - anchor) as f64, (high - height) / (gate - anchor) as f64);
            if low > ceiling.0 || high < floor.0 {
                bend = Some(if low > ceiling.0 { ceiling } else { floor });
                break;
            }
            floor = if low >= floor.0 { (low, gate) } else { floor };
            ceiling = if high <= ceiling.0 { (high, gate) } else { ceiling };
        }
        let (mass, gate) = bend.unwrap_or(floor);
        let run = (gate - anchor) as f64;
        most -= if mass > 0.0 { run * mass * mass.ln() } else { 0.0 };
        (anchor, height) = (gate, height + run * mass);
    }
    (0.0 - largest_mass.min(1.0).ln(), most)
}
