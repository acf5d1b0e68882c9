//! Products of matrices. Each factor is saved for the other's gradient.

use super::{
    super::{Autograd, Variable, graph::Flow},
    Argument, require_alike,
};
use crate::{Binary, Layout, MemoryFormat, Result, Tensor, error::require, layout::broadcast_shapes};

impl Autograd {
    pub fn matmul(&self, a: &Variable, b: &Variable) -> Result<Variable> {
        let b = self.lowered(b)?;
        self.product(&self.lowered(a)?, &b)
    }

    /// `torch.nn.functional.linear`.
    pub fn linear(&self, x: &Variable, weight: &Variable, bias: Option<&Variable>) -> Result<Variable> {
        let bias = bias.map(|bias| self.lowered(bias)).transpose()?;
        let weight = self.transposed(&self.lowered(weight)?)?;
        let x = self.lowered(x)?;
        require_alike("Linear", [&x, &weight].into_iter().chain(&bias))?;
        let Some(bias) = bias else { return self.product(&x, &weight) };
        match x.shape() {
            [_, _] => self.mm(&x, &weight, Some(&bias)),
            [outer @ .., inner] if x.layout().is_contiguous() => {
                let result = self.mm(&self.reshape(&x, &[-1, *inner])?, &weight, Some(&bias))?;
                self.view(&result, &[outer, &weight.shape()[1..]].concat())
            }
            _ => {
                let result = self.product(&x, &weight)?;
                self.add_in_place(&result, Argument::Tensor(&bias)).map(|()| result)
            }
        }
    }

    fn product(&self, a: &Variable, b: &Variable) -> Result<Variable> {
        require_alike("matmul", [a, b])?;
        require!(a.rank() > 0 && b.rank() > 0, "`matmul` needs at least one dimension");
        match (a.rank(), b.rank()) {
            (1, 1) => self.dot(a, b),
            (2, 1) => self.mv(a, b),
            (1, 2) => {
                let row = self.mm(&self.unsqueeze(a, 0)?, b, None)?;
                self.reshaped_result(row, &b.shape()[1..])
            }
            (2, 2) => self.mm(a, b, None),
            _ if folds(a, b)? => self.folded(a, b),
            (3, 3) if a.shape()[0] == 1 && b.shape()[0] != 1 && a.requires_grad() => {
                self.product(&self.squeeze(a, Some(0))?, b)
            }
            (3, 3) if b.shape()[0] == 1 && a.shape()[0] != 1 && b.requires_grad() => {
                self.product(a, &self.squeeze(b, Some(0))?)
            }
            _ => self.batched(a, b),
        }
    }

    /// A batch times one matrix, as one tall matrix.
    fn folded(&self, a: &Variable, b: &Variable) -> Result<Variable> {
        let is_swapped = b.rank() > a.rank();
        let (batch, single) = match (is_swapped, a.rank()) {
            (false, _) => (a.clone(), b.clone()),
            (true, 2) => (self.transposed(b)?, self.transposed(a)?),
            (true, _) => (self.transposed(b)?, a.clone()),
        };
        let (outer, inner) = batch.shape().split_at(batch.rank() - 1);
        let (tall, shape) = (self.reshape(&batch, &[-1, inner[0]])?, [outer, &single.shape()[1..]].concat());
        if single.rank() == 1 {
            return self.reshaped_result(self.mv(&tall, &single)?, &shape);
        }
        let result = self.reshaped_result(self.mm(&tall, &single, None)?, &shape)?;
        if is_swapped { self.contiguous(&self.transposed(&result)?, MemoryFormat::Contiguous) } else { Ok(result) }
    }

    /// A factor that is broadcast along only some of the batch's dimensions is copied for all of it.
    fn batched(&self, a: &Variable, b: &Variable) -> Result<Variable> {
        let [(batch_a, own_a), (batch_b, own_b)] = [a, b].map(|x| x.shape().split_at(x.rank().saturating_sub(2)));
        let batch = broadcast_shapes(batch_a, batch_b)?;
        let stacked = |x, own: &[i64]| self.reshape(&self.expand(x, &[&batch, own].concat())?, &[&[-1], own].concat());
        let left = if a.rank() == 1 { stacked(a, &[1, own_a[0]])? } else { stacked(a, own_a)? };
        let right = stacked(b, own_b)?;
        let result = match b.rank() {
            1 => self.squeeze(&self.bmm(&left, &self.unsqueeze(&right, 2)?)?, Some(-1))?,
            _ => self.bmm(&left, &right)?,
        };
        self.reshaped_result(result, &[&batch, &own_a[..own_a.len() - 1], &own_b[1..]].concat())
    }

    fn dot(&self, a: &Variable, b: &Variable) -> Result<Variable> {
        let mut node = self.draft([a, b])?;
        node.save_for(1, a)?;
        node.save_for(0, b)?;
        require_meeting(a, b, 0)?;
        node.finish(a.new_empty(&[])?, |flow| {
            let times = |nth| {
                flow.to(nth, |_| flow.torch.binary(Binary::Mul, flow.grad, Argument::Tensor(flow.saved(1 - nth))))
            };
            Ok(vec![times(0)?, times(1)?])
        })
    }

    fn mv(&self, matrix: &Variable, vector: &Variable) -> Result<Variable> {
        let mut node = self.draft([matrix, vector])?;
        node.save_for(1, matrix)?;
        node.save_for(0, vector)?;
        let result = matrix.new_empty(&matrix.shape()[..1])?;
        require_meeting(matrix, vector, 0)?;
        {
            let (&[rows, columns], &[down, across]) = (matrix.shape(), matrix.layout().strides()) else {
                unreachable!()
            };
            let _vector = temporary(vector, vector.layout().strides() != [0] || columns == 1)?;
            let lies_well =
                (down == 1 && (columns == 1 || across >= rows)) || (across == 1 && (rows == 1 || down >= columns));
            temporary(matrix, lies_well || matrix.layout().is_contiguous())?;
        }
        node.finish(result, |flow @ Flow { torch, grad, .. }| {
            let outer =
                |_: &_| torch.binary(Binary::Mul, &torch.reshape(grad, &[-1, 1])?, Argument::Tensor(flow.saved(1)));
            Ok(vec![flow.to(0, outer)?, flow.to(1, |_| torch.mv(&torch.transposed(flow.saved(0))?, grad))?])
        })
    }

    /// With a bias it is `addmm`. A factor that lies by columns gets a gradient that does too.
    fn mm(&self, a: &Variable, b: &Variable, bias: Option<&Variable>) -> Result<Variable> {
        let mut node = self.draft(bias.into_iter().chain([a, b]))?;
        let first = usize::from(bias.is_some());
        node.save_for(first, b)?;
        node.save_for(first + 1, a)?;
        require_meeting(a, b, 0)?;
        let result = a.new_empty(&[a.shape()[0], b.shape()[1]])?;
        drop(
            [b, a]
                .into_iter()
                .map(|x| temporary(x, x.layout().is_dense() || suits_blas(x.layout())))
                .collect::<Result<Vec<_>>>()?,
        );
        let by_columns = [a, b].map(|x| x.layout().strides() == [1, x.shape()[0]]);
        node.finish(result, move |flow @ Flow { torch, grad, .. }| {
            let (t, mm) = (|x: &_| torch.transposed(x), |a: &_, b: &_| torch.mm(a, b, None));
            let of_a = || {
                flow.to(first, |_| {
                    if by_columns[0] { t(&mm(flow.saved(0), &t(grad)?)?) } else { mm(grad, &t(flow.saved(0))?) }
                })
            };
            let of_b = || {
                flow.to(first + 1, |_| {
                    if by_columns[1] { t(&mm(&t(grad)?, flow.saved(1))?) } else { mm(&t(flow.saved(1))?, grad) }
                })
            };
            if first == 0 {
                let of_b = of_b()?;
                return Ok(vec![of_a()?, of_b]);
            }
            Ok(vec![flow.to(0, |_| Ok((*grad).clone()))?, of_a()?, of_b()?])
        })
    }

    fn bmm(&self, a: &Variable, b: &Variable) -> Result<Variable> {
        let mut node = self.draft([a, b])?;
        node.save_for(0, b)?;
        node.save_for(1, a)?;
        require_meeting(a, b, 1)?;
        let result = a.new_empty(&[a.shape()[0], a.shape()[1], b.shape()[2]])?;
        // An outer product has a kernel of its own, which takes any strides.
        let lies_well =
            |x: &Layout| b.shape()[1] == 1 || suits_blas(x) || (x.is_contiguous() && !x.strides()[1..].contains(&0));
        let order = if b.shape()[2] == 1 { [a, b] } else { [b, a] };
        drop(order.into_iter().map(|x| temporary(x, lies_well(x.layout()))).collect::<Result<Vec<_>>>()?);
        node.finish(result, |flow @ Flow { torch, grad, .. }| {
            let of_b = flow.to(1, |_| torch.bmm(&torch.transposed(flow.saved(1))?, grad))?;
            Ok(vec![flow.to(0, |_| torch.bmm(grad, &torch.transposed(flow.saved(0))?))?, of_b])
        })
    }
}

/// Whether a batch times one matrix is done as one product. It is if that takes no copy, or saves one in the backward pass.
fn folds(a: &Variable, b: &Variable) -> Result<bool> {
    let (batch, single) =
        if a.rank() >= b.rank() { (a.layout().clone(), b) } else { (b.layout().transpose(-2, -1)?, a) };
    let is_one_matrix = batch.regroup(&[-1, batch.shape()[batch.rank() - 1]])?.is_some();
    Ok(single.rank() <= 2 && (single.requires_grad() || (a.rank() != 2 && is_one_matrix)))
}

/// Whether the last two dimensions lie by rows or by columns.
fn suits_blas(layout: &Layout) -> bool {
    let (&[.., rows, columns], &[.., down, across]) = (layout.shape(), layout.strides()) else { return false };
    (down == 1 && across >= rows) || (across == 1 && down >= columns)
}

/// The copy that cuBLAS needs of a factor that does not lie well.
fn temporary(x: &Variable, lies_well: bool) -> Result<Option<Tensor>> {
    (x.is_on_device() && !lies_well).then(|| x.copy(MemoryFormat::Contiguous)).transpose()
}

fn require_meeting(a: &Variable, b: &Variable, dim: usize) -> Result<()> {
    let meets = a.shape().last() == b.shape().get(dim);
    require!(meets, "shapes {:?} and {:?} cannot be multiplied", a.shape(), b.shape());
    Ok(())
}
