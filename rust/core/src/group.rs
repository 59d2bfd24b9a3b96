//! Finding which rows belong together.

use rustc_hash::FxHashMap;

/// Numbers the distinct keys in order of first appearance, and returns the first row of each.
pub fn factorize(keys: &[i64], codes: &mut [u32]) -> Vec<usize> {
    let (low, high) =
        keys.iter().fold((i64::MAX, i64::MIN), |(low, high), &key| (low.min(key), high.max(key)));
    let mut firsts = Vec::new();
    // Slots hold the code plus one, so that untouched pages mean "not seen".
    let mut code = |slot: &mut u32, row| {
        if *slot == 0 {
            firsts.push(row);
            *slot = firsts.len() as u32;
        }
        *slot - 1
    };
    if high.abs_diff(low) < 4 * keys.len() as u64 {
        let mut table = vec![0; high.abs_diff(low) as usize + 1];
        for (row, (key, out)) in keys.iter().zip(codes).enumerate() {
            *out = code(&mut table[key.abs_diff(low) as usize], row);
        }
    } else {
        let mut table = FxHashMap::default();
        for (row, (key, out)) in keys.iter().zip(codes).enumerate() {
            *out = code(table.entry(*key).or_default(), row);
        }
    }
    firsts
}

/// Where each group starts once rows are ordered by code, and where the last one ends.
pub fn offsets(codes: &[u32], groups: usize) -> Vec<usize> {
    let mut offsets = vec![0; groups + 1];
    for &code in codes {
        offsets[code as usize + 1] += 1;
    }
    for group in 0..groups {
        offsets[group + 1] += offsets[group];
    }
    offsets
}

/// A stable counting sort of the rows by code.
pub fn order_by_code(codes: &[u32], offsets: &[usize], order: &mut [usize]) {
    let mut next = offsets.to_vec();
    for (row, &code) in codes.iter().enumerate() {
        order[next[code as usize]] = row;
        next[code as usize] += 1;
    }
}

/// Sorts each group's rows by step. Returns the rows that repeat an earlier step of their group.
pub fn order_by_step(steps: &[f64], offsets: &[usize], order: &mut [usize]) -> Vec<usize> {
    let mut repeated = Vec::new();
    let mut keyed = Vec::new();
    for bounds in offsets.windows(2) {
        let rows = &mut order[bounds[0]..bounds[1]];
        if rows.is_sorted_by(|&a, &b| steps[a] < steps[b]) {
            continue;
        }
        keyed.clear();
        keyed.extend(rows.iter().map(|&row| (steps[row] + 0.0, row)));
        keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
        repeated.extend(keyed.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].1));
        rows.iter_mut().zip(&keyed).for_each(|(row, pair)| *row = pair.1);
    }
    repeated.sort_unstable();
    repeated
}
