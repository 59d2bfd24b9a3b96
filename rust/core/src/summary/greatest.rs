//! Short lists of the greatest values seen.

use std::cmp::Reverse;

use crate::vectorised;

vectorised! {
/// Adds the positive `values` to a falling list of fixed length.
pub(super) fn keep_greatest(kept: &mut [f64], values: &[f64]) {
    let last = kept.len() - 1;
    if kept[0] == 0.0 && kept.len() > 1 && values.len() > kept.len() {
        return start_greatest(kept, values);
    }
    // From the end, so that rising values do not each push the whole list along.
    let (first, runs) = values.as_rchunks::<64>();
    for run in (0..=runs.len()).rev() {
        let floor = kept[last];
        let run = match run.checked_sub(1).map(|run| &runs[run]) {
            Some(run) if run.iter().map(|&value| u64::from(value > floor)).sum::<u64>() == 0 => continue,
            run => run.map_or(first, |run| run),
        };
        for &value in run.iter().filter(|&&value| value > floor) {
            let place = kept.iter().map(|&other| usize::from(other >= value)).sum::<usize>();
            if place <= last {
                kept.copy_within(place..last, place + 1);
                kept[place] = value;
            }
        }
    }
}
}

/// The same for an empty list, which nearly every value would enter.
fn start_greatest(kept: &mut [f64], values: &[f64]) {
    // Positive numbers are ordered as their bits.
    let mut keys: Vec<_> = values.iter().map(|value| Reverse(value.max(0.0).abs().to_bits())).collect();
    let (greatest, ..) = keys.select_nth_unstable(kept.len());
    greatest.sort_unstable();
    kept.iter_mut().zip(greatest).for_each(|(kept, key)| *kept = f64::from_bits(key.0));
}

/// Hill's estimate of the tail index from the `greatest` values of `units`, in falling order.
/// NaN if they are too few.
pub fn tail_index(greatest: &[f64], units: f64) -> f64 {
    let count = greatest.len().min(units as usize / 10);
    if count < 20 {
        return f64::NAN;
    }
    let logs: f64 = greatest[..count - 1].iter().map(|value| value.ln()).sum();
    let index = logs / (count - 1) as f64 - greatest[count - 1].ln();
    if index.is_finite() { index } else { f64::NAN }
}
