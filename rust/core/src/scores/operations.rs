//! Elementwise arithmetic, shared by scores and by the formulas over their means.

use crate::vectorised;

/// Declares each operation once: its name, its value and its partial derivatives.
macro_rules! operations {
    ($kind:ident($($argument:ident),+) { $($variant:ident $name:literal => $value:expr, $slope:expr;)+ }) => {
        #[derive(Clone, Copy, Debug)]
        pub enum $kind { $($variant),+ }

        impl $kind {
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)+ _ => None }
            }

            #[inline(always)]
            pub fn apply(self, $($argument: f64),+) -> f64 {
                match self { $(Self::$variant => $value),+ }
            }

            pub fn slopes(self, $($argument: f64),+) -> [f64; 2] {
                match self { $(Self::$variant => $slope),+ }
            }

            /// Calls `run` with a constant operation, so that each gets a loop of its own.
            #[inline(always)]
            fn specialise(self, run: impl Loop<Self>) {
                match self { $(Self::$variant => run.with(Self::$variant)),+ }
            }
        }
    };
}

operations!(Binary(a, b) {
    Add "add" => a + b, [1.0, 1.0];
    Subtract "subtract" => a - b, [1.0, -1.0];
    Multiply "multiply" => a * b, [b, a];
    Divide "divide" => a / b, [1.0 / b, -a / (b * b)];
    DivideOrZero "divide_or_zero" => if b == 0.0 { 0.0 } else { a / b }, if b == 0.0 { [0.0; 2] } else { [1.0 / b, -a / (b * b)] };
    Minimum "minimum" => if a > b { b } else { a }, if a > b { [0.0, 1.0] } else { [1.0, 0.0] };
    Maximum "maximum" => if a < b { b } else { a }, if a < b { [0.0, 1.0] } else { [1.0, 0.0] };
    AtMost "at_most" => if a <= b { 1.0 } else { 0.0 }, [0.0; 2];
});

operations!(Unary(a) {
    Absolute "abs" => a.abs(), [a.signum(), 0.0];
    Exponential "exp" => a.exp(), [a.exp(), 0.0];
    LogOnePlus "log1p" => a.ln_1p(), [1.0 / (1.0 + a), 0.0];
    SquareRoot "sqrt" => a.sqrt(), [0.5 / a.sqrt(), 0.0];
    Cosine "cos" => a.cos(), [-a.sin(), 0.0];
});

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    Scalar(f64),
    Vector(&'a [f64]),
}

trait Loop<Operation> {
    fn with(self, operation: Operation);
}

impl Loop<Binary> for (Operand<'_>, Operand<'_>, &mut [f64]) {
    #[inline(always)]
    fn with(self, op: Binary) {
        use Operand::{Scalar, Vector};
        let out = self.2;
        match (self.0, self.1) {
            (Vector(a), Vector(b)) => {
                for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
                    *out = op.apply(a, b);
                }
            }
            (Vector(a), Scalar(b)) => {
                for (out, &a) in out.iter_mut().zip(a) {
                    *out = op.apply(a, b);
                }
            }
            (Scalar(a), Vector(b)) => {
                for (out, &b) in out.iter_mut().zip(b) {
                    *out = op.apply(a, b);
                }
            }
            (Scalar(a), Scalar(b)) => out.fill(op.apply(a, b)),
        }
    }
}

impl Loop<Unary> for (&[f64], &mut [f64]) {
    #[inline(always)]
    fn with(self, op: Unary) {
        for (out, &a) in self.1.iter_mut().zip(self.0) {
            *out = op.apply(a);
        }
    }
}

vectorised! {
pub fn binary(op: Binary, a: Operand, b: Operand, out: &mut [f64]) {
    op.specialise((a, b, out));
}
}

vectorised! {
pub fn unary(op: Unary, a: &[f64], out: &mut [f64]) {
    op.specialise((a, out));
}
}
