//! Operations along the steps of episodes. `starts` holds each episode's first row, then the end.

use crate::wide::Wide;

pub fn spans(starts: &[usize]) -> impl Iterator<Item = std::ops::Range<usize>> {
    starts.windows(2).map(|pair| pair[0]..pair[1])
}

/// Fills `out`, and also `wide` if some product leaves the range in which `f64` is safe.
pub fn running_product(factors: &[f64], starts: &[usize], out: &mut [f64], wide: &mut Vec<Wide>) {
    for span in spans(starts) {
        let mut product = 1.0;
        for (out, factor) in out[span.clone()].iter_mut().zip(&factors[span]) {
            product *= factor;
            *out = product;
        }
    }
    if all_ordinary(out) {
        return;
    }
    for span in spans(starts) {
        let mut product = Wide::ONE;
        for row in span {
            product = product * factors[row].into();
            wide.push(product);
            out[row] = product.value();
        }
    }
}

crate::vectorised! {
fn all_ordinary(values: &[f64]) -> bool {
    values.iter().fold(true, |all, &value| all & Wide::is_ordinary(value))
}
}

pub fn previous(values: &[f64], first: f64, starts: &[usize], out: &mut [f64]) {
    out[1..].copy_from_slice(&values[..values.len() - 1]);
    spans(starts).for_each(|span| out[span.start] = first);
}

pub fn next(values: &[f64], starts: &[usize], out: &mut [f64]) {
    out[..values.len() - 1].copy_from_slice(&values[1..]);
    spans(starts).for_each(|span| out[span.end - 1] = 0.0);
}

pub fn total(values: &[f64], starts: &[usize], out: &mut [f64]) {
    out.iter_mut().zip(spans(starts)).for_each(|(out, span)| *out = values[span].iter().sum());
}

pub fn heaviest(values: &[f64], starts: &[usize], out: &mut [f64]) {
    let heavier = |heaviest: f64, &value: &f64| if value.abs() > heaviest.abs() { value } else { heaviest };
    out.iter_mut().zip(spans(starts)).for_each(|(out, span)| *out = values[span].iter().fold(0.0, heavier));
}

pub fn at<T: Copy + Default>(values: &[T], step: usize, hold: bool, starts: &[usize], out: &mut [T]) {
    for (out, span) in out.iter_mut().zip(spans(starts)) {
        let last = span.len() - 1;
        *out = if hold || step <= last { values[span.start + step.min(last)] } else { T::default() };
    }
}
