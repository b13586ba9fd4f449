//! The two loops along one stored row or column.

/// The product of a line with a dense vector.
#[inline(always)]
pub fn gather((indices, values): (&[u32], &[f64]), dense: &[f64]) -> f64 {
    let term = |(&index, value): (&u32, &f64)| value * dense[index as usize];
    if indices.len() < 64 {
        return indices.iter().zip(values).map(term).sum();
    }
    // On a long line, one sum would wait for itself.
    let ((index_fours, indices), (value_fours, values)) =
        (indices.as_chunks::<4>(), values.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (indices, values) in index_fours.iter().zip(value_fours) {
        (0..4).for_each(|k| sums[k] += term((&indices[k], &values[k])));
    }
    sums.into_iter().chain(indices.iter().zip(values).map(term)).sum()
}

/// dense += factor · line
#[inline(always)]
pub fn scatter((indices, values): (&[u32], &[f64]), factor: f64, dense: &mut [f64]) {
    indices.iter().zip(values).for_each(|(&index, value)| dense[index as usize] += factor * value);
}
