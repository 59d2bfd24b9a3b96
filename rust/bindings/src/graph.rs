//! Collects expressions into one pass. What they have in common is computed once.

use std::hash::{Hash, Hasher};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use pyo3::exceptions::PyRecursionError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyString};
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::FxBuildHasher;

use crate::expr::Expr;
use crate::plan::{self, Plan};

type Set<T> = IndexSet<T, FxBuildHasher>;
type Map<K, V> = IndexMap<K, V, FxBuildHasher>;
type Node<'py> = Bound<'py, Expr>;

/// Keeps the walk over an expression within the stack.
const DEEPEST: usize = 1000;
const USUAL_NODES: usize = 56;

/// An object that equals only itself. Holding it keeps its address from being used again.
struct Held(Py<PyAny>);

impl Held {
    fn of<T>(object: &Bound<T>) -> Self {
        Self(object.as_any().clone().unbind())
    }
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        self.0.is(&other.0)
    }
}

impl Eq for Held {}

impl Hash for Held {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}

/// An operation's name, its operands, and the bits of its number.
#[derive(PartialEq, Eq, Hash)]
struct Instruction(PyBackedStr, [usize; 3], u64);

impl Instruction {
    fn new(op: &Bound<PyString>, operands: [usize; 3], number: f64) -> PyResult<Self> {
        Ok(Self(op.clone().try_into()?, operands, number.to_bits()))
    }

    fn plain(&self, py: Python) -> plan::Instruction {
        let Self(op, [a, b, c], bits) = self;
        (op.clone_ref(py), *a, *b, *c, f64::from_bits(*bits))
    }
}

/// A formula while it is written down.
#[derive(Default)]
struct Tape {
    terms: Set<usize>,
    /// One for each expression that it holds.
    steps: Map<Held, Instruction>,
}

#[pyclass(subclass, module = "offpolicy._core")]
#[derive(Default)]
pub struct Graph {
    nodes: Map<Held, usize>,
    ops: Set<Instruction>,
    columns: Set<Held>,
    matrices: Set<Held>,
    /// By node and range: the expression, and its place among the watched.
    checks: Map<(usize, u64, u64), (Held, usize)>,
    /// Value and weight, and for a term that is not shared, its own place.
    terms: Set<(usize, Option<usize>, Option<usize>)>,
    pairs: Set<(usize, usize)>,
    watched: Set<usize>,
    tails: Set<usize>,
    formulas: Vec<(Tape, Vec<usize>)>,
    #[pyo3(get)]
    weight_node: Option<usize>,
    /// How many of the greatest values each tail keeps.
    #[pyo3(get, set)]
    kept: usize,
}

/// Gives each of the expression's arguments its place.
fn operands(
    py: Python,
    expr: &Expr,
    depth: usize,
    mut place: impl FnMut(&Node) -> PyResult<usize>,
) -> PyResult<[usize; 3]> {
    if depth > DEEPEST {
        return Err(PyRecursionError::new_err(format!(
            "An expression may nest {DEEPEST} operations at most."
        )));
    }
    let mut places = [0; 3];
    for (out, argument) in places.iter_mut().zip(expr.args.bind(py)) {
        *out = place(argument.cast()?)?;
    }
    Ok(places)
}

impl Graph {
    fn visit(&mut self, node: &Node, depth: usize) -> PyResult<usize> {
        let (py, held) = (node.py(), Held::of(node));
        if let Some(&place) = self.nodes.get(&held) {
            return Ok(place);
        }
        let expr = node.borrow();
        let (op, data) = (expr.op.bind(py), expr.data.bind(py));
        let places = operands(py, &expr, depth, |argument| self.visit(argument, depth + 1))?;
        let place = match op.to_str()? {
            "after" => places[1],
            "matrix" => self.matrices.insert_full(Held::of(data)).0,
            "checked" => {
                let (low, high): (f64, f64) = (data.get_item(0)?.extract()?, data.get_item(1)?.extract()?);
                let watch = self.watched.insert_full(places[0]).0;
                self.checks
                    .entry((places[0], low.to_bits(), high.to_bits()))
                    .or_insert((Held::of(node), watch));
                places[0]
            }
            "column" => {
                let column = self.columns.insert_full(Held::of(data)).0;
                self.ops.insert_full(Instruction::new(op, [column, 0, 0], 0.0)?).0
            }
            _ => self.ops.insert_full(Instruction::new(op, places, data.extract()?)?).0,
        };
        self.nodes.insert(held, place);
        Ok(place)
    }

    fn write(&mut self, tape: &mut Tape, node: &Node, depth: usize) -> PyResult<usize> {
        let (py, held) = (node.py(), Held::of(node));
        if let Some(place) = tape.steps.get_index_of(&held) {
            return Ok(place);
        }
        let expr = node.borrow();
        let places = if expr.op.bind(py) == "mean" {
            [tape.terms.insert_full(self.term(node, true)?).0, 0, 0]
        } else {
            operands(py, &expr, depth, |argument| self.write(tape, argument, depth + 1))?
        };
        Ok(tape
            .steps
            .insert_full(held, Instruction::new(expr.op.bind(py), places, expr.data.extract(py)?)?)
            .0)
    }
}

#[pymethods]
impl Graph {
    #[new]
    #[pyo3(signature = (sample_weight=None))]
    fn new(sample_weight: Option<Node>) -> PyResult<Self> {
        let mut graph = Self::default();
        graph.nodes.reserve(USUAL_NODES);
        graph.ops.reserve(USUAL_NODES);
        graph.weight_node = sample_weight.map(|expr| graph.node(&expr)).transpose()?;
        Ok(graph)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        let checks = self.checks.values().map(|(expr, _)| expr);
        let steps = self.formulas.iter().flat_map(|(tape, _)| tape.steps.keys());
        let held = self.nodes.keys().chain(&self.columns).chain(&self.matrices).chain(checks).chain(steps);
        held.into_iter().try_for_each(|held| visit.call(&held.0))
    }

    fn node(&mut self, expr: &Node) -> PyResult<usize> {
        self.visit(expr, 0)
    }

    #[pyo3(signature = (mean, is_shared=true))]
    fn term(&mut self, mean: &Node, is_shared: bool) -> PyResult<usize> {
        let (py, expr) = (mean.py(), mean.borrow());
        let [value, weight, _] = operands(py, &expr, 0, |argument| self.node(argument))?;
        let weight = (expr.args.bind(py).len() > 1).then_some(weight);
        Ok(self.terms.insert_full((value, weight, (!is_shared).then_some(self.terms.len()))).0)
    }

    fn watch(&mut self, expr: &Node) -> PyResult<usize> {
        self.node(expr).map(|node| self.watched.insert_full(node).0)
    }

    fn tail(&mut self, expr: &Node) -> PyResult<usize> {
        self.node(expr).map(|node| self.tails.insert_full(node).0)
    }

    /// Adds a function of means, and the covariances that its standard error needs.
    #[pyo3(signature = (formula, with_error=true))]
    fn formula(&mut self, formula: &Node, with_error: bool) -> PyResult<usize> {
        let mut tape = Tape::default();
        self.write(&mut tape, formula, 0)?;
        let pairs = tape.terms.iter().filter(|_| with_error).array_combinations();
        let pairs = pairs.map(|[&a, &b]| self.pairs.insert_full((a.min(b), a.max(b))).0).collect();
        self.formulas.push((tape, pairs));
        Ok(self.formulas.len() - 1)
    }

    /// The inputs of its columns and of its matrices.
    fn sources(&self, py: Python) -> [Vec<Py<PyAny>>; 2] {
        [&self.columns, &self.matrices].map(|all| all.iter().map(|input| input.0.clone_ref(py)).collect())
    }

    /// By node and range: the expression that checks it, and its place among the watched.
    fn ranges<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let ranges = PyDict::new(py);
        for (&(node, low, high), (expr, watch)) in &self.checks {
            ranges.set_item((node, f64::from_bits(low), f64::from_bits(high)), (&expr.0, watch))?;
        }
        Ok(ranges)
    }

    fn operations(&self, py: Python) -> Vec<plan::Instruction> {
        self.ops.iter().map(|op| op.plain(py)).collect()
    }

    fn sums(&self, py: Python) -> plan::Sums {
        let formula = |(tape, pairs): &(Tape, Vec<usize>)| {
            let steps = tape.steps.values().map(|step| step.plain(py)).collect();
            (tape.terms.iter().copied().collect(), pairs.clone(), steps)
        };
        (
            self.terms.iter().map(|&(value, weight, _)| (value, weight)).collect(),
            self.pairs.iter().copied().collect(),
            self.watched.iter().copied().collect(),
            self.tails.iter().copied().collect(),
            self.kept,
            self.formulas.iter().map(formula).collect(),
        )
    }

    fn compile(&self, py: Python) -> PyResult<Plan> {
        Plan::new(self.operations(py), self.weight_node, self.sums(py))
    }
}
