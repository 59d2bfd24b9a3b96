//! Operations across each row's line of a matrix, which holds a value for every action.

use std::ops::Range;

use super::Matrix;
use crate::lanes::{short_dot, short_sum};
use crate::workers::Workers;
use crate::{Result, vectorised};

/// Runs `$body` with `$width` as a constant where it is small, so that each line's loop unrolls.
macro_rules! unrolled {
    ($width:ident, $body:expr) => {
        unrolled!($width, $body, 2 3 4 5 6 7 8 9 10 11 12 16)
    };
    ($width:ident, $body:expr, $($small:literal)+) => {
        match $width {
            $($small => { let $width = $small; $body })+
            _ => $body,
        }
    };
}

vectorised! {
pub fn dots(a: Matrix, b: Matrix, rows: Range<usize>, out: &mut [f64]) {
    let (width, a, b) = (a.width, a.lines(rows.clone()), b.lines(rows));
    unrolled!(width, for ((out, a), b) in out.iter_mut().zip(a.chunks_exact(width)).zip(b.chunks_exact(width)) {
        *out = short_dot(a, b);
    });
}
}

vectorised! {
/// Each line's sum, or its least entry if that is negative.
pub fn masses(matrix: Matrix, rows: Range<usize>, out: &mut [f64]) {
    let (width, lines) = (matrix.width, matrix.lines(rows));
    let signs = lines.iter().fold(0, |signs, entry| signs | entry.to_bits());
    unrolled!(width, for (out, line) in out.iter_mut().zip(lines.chunks_exact(width)) {
        *out = short_sum(line);
    });
    if signs >> 63 == 1 {
        for (out, line) in out.iter_mut().zip(lines.chunks_exact(width)) {
            *out = line.iter().copied().filter(|&entry| entry < 0.0).reduce(f64::min).unwrap_or(*out);
        }
    }
}
}

vectorised! {
/// Each line's entry at its index, or NaN if there is none.
pub fn picks(matrix: Matrix, rows: Range<usize>, indices: &[f64], out: &mut [f64]) {
    // Adding 2⁵² leaves a small whole number in the low bits, and rounds any other.
    const SHIFT: f64 = (1u64 << 52) as f64;
    for ((out, line), &index) in out.iter_mut().zip(matrix.lines(rows).chunks_exact(matrix.width)).zip(indices) {
        let entry = line.get((index + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as usize);
        *out = *entry.filter(|_| index + SHIFT - SHIFT == index).unwrap_or(&f64::NAN);
    }
}
}

/// Turns each line of scores into probabilities: NaN unless its greatest score is finite.
pub fn softmax(workers: &Workers, scores: Matrix, temperature: f64, out: &mut [f64]) -> Result<()> {
    let (width, chunk) = (scores.width, scores.width << 12);
    workers.map(5 * out.len(), scores.values.chunks(chunk).zip(out.chunks_mut(chunk)), |(scores, out)| {
        let lines = scores.chunks(width).zip(out.chunks_mut(width));
        lines.for_each(|(line, out)| softmax_of_line(line, temperature, out));
        Ok(())
    })?;
    Ok(())
}

fn softmax_of_line(scores: &[f64], temperature: f64, out: &mut [f64]) {
    let best = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    out.iter_mut().zip(scores).for_each(|(out, score)| *out = ((score - best) / temperature).exp());
    let total = short_sum(out);
    out.iter_mut().for_each(|odds| *odds /= total);
}
