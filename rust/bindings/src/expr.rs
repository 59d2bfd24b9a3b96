//! Expressions: what to compute, written in Python with ordinary operators.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

/// What an expression has one value for.
const LEVELS: [&str; 4] = ["constant", "step", "episode", "log"];
const CONSTANT: usize = 0;
const STEP: usize = 1;

type Node<'py> = Bound<'py, Expr>;
type Name<'py> = Bound<'py, PyString>;

/// A number for each step, for each episode, or for the whole log.
#[pyclass(get_all, set_all, module = "offpolicy._core")]
pub struct Expr {
    pub op: Py<PyString>,
    pub args: Py<PyTuple>,
    pub level: usize,
    pub data: Py<PyAny>,
}

pub enum Operand<'py> {
    Expr(Node<'py>),
    Number(f64),
}

impl<'py> FromPyObject<'_, 'py> for Operand<'py> {
    type Error = PyErr;

    // A derived implementation would build an exception for each number.
    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        value
            .cast::<Expr>()
            .map(|expr| Self::Expr(expr.to_owned()))
            .or_else(|_| value.extract().map(Self::Number))
    }
}

fn node<'py>(op: &Name<'py>, args: &[&Node<'py>], level: usize, data: Py<PyAny>) -> PyResult<Node<'py>> {
    let args = PyTuple::new(op.py(), args)?.unbind();
    Bound::new(op.py(), Expr { op: op.clone().unbind(), args, level, data })
}

fn number(py: Python, value: f64) -> Py<PyAny> {
    PyFloat::new(py, value).into_any().unbind()
}

fn unary<'py>(op: &Name<'py>, of: Node<'py>) -> PyResult<Node<'py>> {
    let level = of.borrow().level;
    node(op, &[&of], level, number(op.py(), 0.0))
}

fn binary<'py>(op: &Name<'py>, first: Operand<'py>, second: Operand<'py>) -> PyResult<Node<'py>> {
    let (a, b) = (constant(op.py(), first)?, constant(op.py(), second)?);
    let (left, right) = (a.borrow().level, b.borrow().level);
    if left != right && left != CONSTANT && right != CONSTANT {
        let (left, right) = (LEVELS[left], LEVELS[right]);
        return Err(PyTypeError::new_err(format!(
            "Cannot {op} a value for each {left} and one for each {right}."
        )));
    }
    node(op, &[&a, &b], left.max(right), number(op.py(), 0.0))
}

/// `first` itself, if `second` is the operation's `neutral` number.
fn unless<'py>(neutral: f64, op: &Name<'py>, first: Node<'py>, second: Operand<'py>) -> PyResult<Node<'py>> {
    match second {
        Operand::Number(value) if value == neutral => Ok(first),
        _ => binary(op, Operand::Expr(first), second),
    }
}

#[pyfunction]
pub fn constant<'py>(py: Python<'py>, value: Operand<'py>) -> PyResult<Node<'py>> {
    match value {
        Operand::Expr(expr) => Ok(expr),
        Operand::Number(value) => node(intern!(py, "constant"), &[], CONSTANT, number(py, value)),
    }
}

/// Repeats a constant for each step or episode.
#[pyfunction]
pub fn spread<'py>(py: Python<'py>, value: Operand<'py>, level: usize) -> PyResult<Node<'py>> {
    let value = constant(py, value)?;
    let own = value.borrow();
    if own.level == level {
        return Ok(value.clone());
    }
    if own.level != CONSTANT {
        let (wanted, given) = (LEVELS[level], LEVELS[own.level]);
        return Err(PyTypeError::new_err(format!(
            "Expected a value for each {wanted}, not for each {given}."
        )));
    }
    let ones = node(intern!(py, "ones"), &[], level, number(py, f64::from(level == STEP)))?;
    if own.op.bind(py) == "constant" && own.data.extract::<f64>(py)? == 1.0 {
        return Ok(ones);
    }
    Expr::__mul__(ones, Operand::Expr(value.clone()))
}

#[pymethods]
impl Expr {
    // Unpickling makes an empty one first, since an expression's inputs may refer back to it.
    #[new]
    #[pyo3(signature = (op=None, args=None, level=CONSTANT, data=None))]
    fn new(
        py: Python,
        op: Option<Py<PyString>>,
        args: Option<Py<PyTuple>>,
        level: usize,
        data: Option<Py<PyAny>>,
    ) -> Self {
        Self {
            op: op.unwrap_or_else(|| intern!(py, "constant").clone().unbind()),
            args: args.unwrap_or_else(|| PyTuple::empty(py).unbind()),
            level,
            data: data.unwrap_or_else(|| number(py, 0.0)),
        }
    }

    /// No dictionary, and the attributes to set.
    fn __getstate__<'py>(slf: Node<'py>) -> PyResult<(Option<()>, Bound<'py, PyDict>)> {
        let attributes = PyDict::new(slf.py());
        for name in ["op", "args", "level", "data"] {
            attributes.set_item(name, slf.getattr(name)?)?;
        }
        Ok((None, attributes))
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.args).and_then(|()| visit.call(&self.data))
    }

    fn __hash__(slf: Node) -> usize {
        slf.as_ptr().addr() >> 4
    }

    fn __bool__(&self) -> PyResult<bool> {
        Err(PyTypeError::new_err("An expression has no truth value; multiply by a comparison instead."))
    }

    /// Makes NumPy scalars defer to the operators here.
    #[classattr]
    fn __array_ufunc__(py: Python) -> Py<PyAny> {
        py.None()
    }

    fn __add__<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        unless(0.0, intern!(slf.py(), "add"), slf, other)
    }

    fn __radd__<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        Self::__add__(slf, other)
    }

    fn __sub__<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        unless(0.0, intern!(slf.py(), "subtract"), slf, other)
    }

    fn __rsub__<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        binary(intern!(slf.py(), "subtract"), other, Operand::Expr(slf))
    }

    fn __mul__<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        unless(1.0, intern!(slf.py(), "multiply"), slf, other)
    }

    fn __rmul__<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        Self::__mul__(slf, other)
    }

    fn __truediv__<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        unless(1.0, intern!(slf.py(), "divide"), slf, other)
    }

    fn __rtruediv__<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        binary(intern!(slf.py(), "divide"), other, Operand::Expr(slf))
    }

    fn __neg__(slf: Node) -> PyResult<Node> {
        Self::__rsub__(slf, Operand::Number(0.0))
    }

    fn __abs__(slf: Node) -> PyResult<Node> {
        unary(intern!(slf.py(), "abs"), slf)
    }

    /// 1 where it holds, else 0.
    fn __le__<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        binary(intern!(slf.py(), "at_most"), Operand::Expr(slf), other)
    }

    fn __ge__<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        binary(intern!(slf.py(), "at_most"), other, Operand::Expr(slf))
    }

    fn minimum<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        unless(f64::INFINITY, intern!(slf.py(), "minimum"), slf, other)
    }

    fn maximum<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        binary(intern!(slf.py(), "maximum"), Operand::Expr(slf), other)
    }

    fn divide_or_zero<'py>(slf: Node<'py>, other: Operand<'py>) -> PyResult<Node<'py>> {
        binary(intern!(slf.py(), "divide_or_zero"), Operand::Expr(slf), other)
    }

    fn exp(slf: Node) -> PyResult<Node> {
        unary(intern!(slf.py(), "exp"), slf)
    }

    fn log1p(slf: Node) -> PyResult<Node> {
        unary(intern!(slf.py(), "log1p"), slf)
    }

    fn sqrt(slf: Node) -> PyResult<Node> {
        unary(intern!(slf.py(), "sqrt"), slf)
    }

    fn cos(slf: Node) -> PyResult<Node> {
        unary(intern!(slf.py(), "cos"), slf)
    }

    /// The same values. A pass that meets one outside `[low, high]` refuses the log.
    #[pyo3(signature = (low, high, what, problem, derived=false))]
    fn checked<'py>(
        slf: Node<'py>,
        low: f64,
        high: f64,
        what: Py<PyAny>,
        problem: Name<'py>,
        derived: bool,
    ) -> PyResult<Node<'py>> {
        let check =
            (low.max(f64::MIN), high.min(f64::MAX), what, problem, derived).into_pyobject(slf.py())?;
        node(intern!(slf.py(), "checked"), &[&slf], slf.borrow().level, check.into_any().unbind())
    }

    /// The same values, for a pass that also makes another expression's checks, first.
    fn after<'py>(slf: Node<'py>, check: Node<'py>) -> PyResult<Node<'py>> {
        node(intern!(slf.py(), "after"), &[&check, &slf], slf.borrow().level, number(slf.py(), 0.0))
    }
}
