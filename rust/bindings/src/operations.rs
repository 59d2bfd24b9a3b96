//! Operations and formulas, as `engine.shape` writes them down.

use offpolicy_core::scores::Instruction;
use offpolicy_core::summary::formula;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::pool::raised;

#[derive(FromPyObject)]
pub struct Operation {
    name: PyBackedStr,
    operands: Vec<usize>,
    number: f64,
}

impl Operation {
    pub fn borrowed(&self) -> Instruction<'_> {
        Instruction { name: &self.name, operands: &self.operands, number: self.number }
    }
}

#[derive(FromPyObject)]
pub struct Formula {
    steps: Vec<Operation>,
}

impl Formula {
    pub fn compiled(&self) -> PyResult<formula::Formula> {
        formula::Formula::new(&self.steps.iter().map(Operation::borrowed).collect::<Vec<_>>()).map_err(raised)
    }
}

pub fn compiled(formulas: &[Formula]) -> PyResult<Vec<formula::Formula>> {
    formulas.iter().map(Formula::compiled).collect()
}
