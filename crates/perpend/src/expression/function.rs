//! The functions of one number that a model may call.

/// An elementary function. Angles are in radians, and `Log` is the natural logarithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each has the name that mathematics gives it")]
pub enum Function {
    Log,
    Log2,
    Log10,
    Log1p,
    Exp,
    Expm1,
    Sqrt,
    Abs,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
}

type Entry = (Function, &'static str, fn(f64) -> f64);

/// In the order of the variants.
const TABLE: [Entry; 22] = [
    (Function::Log, "log", f64::ln),
    (Function::Log2, "log2", f64::log2),
    (Function::Log10, "log10", f64::log10),
    (Function::Log1p, "log1p", f64::ln_1p),
    (Function::Exp, "exp", f64::exp),
    (Function::Expm1, "expm1", f64::exp_m1),
    (Function::Sqrt, "sqrt", f64::sqrt),
    (Function::Abs, "abs", f64::abs),
    (Function::Sin, "sin", f64::sin),
    (Function::Cos, "cos", f64::cos),
    (Function::Tan, "tan", f64::tan),
    (Function::Asin, "asin", f64::asin),
    (Function::Acos, "acos", f64::acos),
    (Function::Atan, "atan", f64::atan),
    (Function::Sinh, "sinh", f64::sinh),
    (Function::Cosh, "cosh", f64::cosh),
    (Function::Tanh, "tanh", f64::tanh),
    (Function::Asinh, "asinh", libm::asinh),
    (Function::Acosh, "acosh", libm::acosh),
    (Function::Atanh, "atanh", libm::atanh),
    (Function::Erf, "erf", libm::erf),
    (Function::Erfc, "erfc", libm::erfc),
];

impl Function {
    /// Every function.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|entry| entry.0)
    }

    /// The function of this name. An inverse may also be spelled as `arctan` is.
    pub fn named(name: &str) -> Option<Self> {
        let inverted = name.strip_prefix("arc").filter(|&rest| rest != "bs");
        Self::all().find(|function| match inverted {
            Some(rest) => function.name().strip_prefix('a') == Some(rest),
            None => function.name() == name,
        })
    }

    /// The word that users type.
    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    /// Its value at `x`; NaN outside its domain.
    pub fn at(self, x: f64) -> f64 {
        TABLE[self as usize].2(x)
    }
}
