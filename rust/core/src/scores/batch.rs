//! Borrowed input columns, and how their rows group into episodes, units and segments.

use std::ops::Range;

use bytemuck::cast_slice;

#[derive(Clone)]
pub enum Column<'a> {
    F64(&'a [f64]),
    F32(&'a [f32]),
    I64(&'a [i64]),
    I32(&'a [i32]),
    I8(&'a [i8]),
    /// Every n-th value, as in a column of a row-major table.
    Strided(&'a [f64], usize),
    /// One after another, as a file's row groups were read. They are quick to read only in order.
    Pieces(Vec<&'a [f64]>),
}

/// The values from `row` to the end of its piece.
pub(super) fn piece_from<'a>(pieces: &[&'a [f64]], mut row: usize) -> &'a [f64] {
    for piece in pieces {
        if row < piece.len() {
            return &piece[row..];
        }
        row -= piece.len();
    }
    &[]
}

impl<'a> Column<'a> {
    /// These rows, if they can be used where they lie.
    pub(super) fn in_place(&self, rows: Range<usize>) -> Option<&'a [f64]> {
        match self {
            Self::F64(values) => Some(&values[rows]),
            Self::Pieces(pieces) => piece_from(pieces, rows.start).get(..rows.len()),
            _ => None,
        }
    }

    /// The memory that these rows fill, if they fill some.
    pub(super) fn bytes(&self, rows: Range<usize>) -> &'a [u8] {
        match self {
            Self::F64(_) | Self::Pieces(_) => cast_slice(self.in_place(rows).unwrap_or_default()),
            Self::F32(values) => cast_slice(&values[rows]),
            Self::I64(values) => cast_slice(&values[rows]),
            Self::I32(values) => cast_slice(&values[rows]),
            Self::I8(values) => cast_slice(&values[rows]),
            Self::Strided(..) => &[],
        }
    }
}

/// Row-major values: one line for each row of the log, or for each segment.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub values: &'a [f64],
    pub width: usize,
}

impl<'a> Matrix<'a> {
    #[inline(always)]
    pub fn line(&self, index: usize) -> &'a [f64] {
        &self.values[index * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn lines(&self, rows: Range<usize>) -> &'a [f64] {
        &self.values[rows.start * self.width..rows.end * self.width]
    }
}

#[derive(Clone, Copy, Default)]
pub struct Layout<'a> {
    pub rows: usize,
    /// The rows by unit, episode and step. `None` if they are stored that way.
    pub order: Option<&'a [usize]>,
    /// Offsets of the episodes into the ordered rows. `None` if each row is one.
    pub episodes: Option<&'a [usize]>,
    /// Offsets of the units into the episodes. `None` if each episode is one.
    pub clusters: Option<&'a [usize]>,
    /// Each unit's segment, and how many segments there are.
    pub segments: Option<(&'a [u32], usize)>,
}

impl Layout<'_> {
    pub fn episode_count(&self) -> usize {
        self.episodes.map_or(self.rows, |offsets| offsets.len() - 1)
    }

    pub fn unit_count(&self) -> usize {
        self.clusters.map_or(self.episode_count(), |offsets| offsets.len() - 1)
    }

    pub fn segment_count(&self) -> usize {
        self.segments.map_or(1, |(_, count)| count)
    }

    #[inline]
    pub fn first_episode(&self, unit: usize) -> usize {
        self.clusters.map_or(unit, |offsets| offsets[unit])
    }

    #[inline]
    pub fn first_row_of_episode(&self, episode: usize) -> usize {
        self.episodes.map_or(episode, |offsets| offsets[episode])
    }

    #[inline]
    pub fn first_row(&self, unit: usize) -> usize {
        self.first_row_of_episode(self.first_episode(unit))
    }

    /// Cuts `units` into runs of whole units with about `rows` rows each.
    pub fn runs(&self, units: Range<usize>, rows: usize) -> impl Iterator<Item = Range<usize>> {
        let mut start = units.start;
        std::iter::from_fn(move || {
            if start == units.end {
                return None;
            }
            let goal = self.first_row(start) + rows;
            let (mut low, mut high) = (start + 1, units.end.min(start + rows));
            if self.first_row(high) <= goal {
                low = high;
            }
            while low < high {
                let middle = low.midpoint(high);
                if self.first_row(middle) < goal { low = middle + 1 } else { high = middle }
            }
            Some(std::mem::replace(&mut start, low)..low)
        })
    }
}

#[derive(Clone, Default)]
pub struct Batch<'a> {
    pub columns: Vec<Column<'a>>,
    pub matrices: Vec<Matrix<'a>>,
    pub layout: Layout<'a>,
    /// The segments to read, if a pass does not need them all.
    pub wanted: Option<&'a [bool]>,
}
