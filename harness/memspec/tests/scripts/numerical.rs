//! Fourier transforms, solvers, and sparse and grouped products.

use crate::{MIB, Project, are_stopped, measure};

/// `taken(work)` is the most that the work adds to the allocated bytes.
const TAKEN: &str = "def taken(work):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    work()
    return torch.cuda.max_memory_allocated() - before";

#[test]
#[ignore = "needs PyTorch"]
fn a_transform_takes_the_work_area_of_cuffts_manual() {
    // The result, and a work area of once or eight times its size. 131 is a prime.
    let report = measure(&format!(
        "{TAKEN}
smooth, prime = (torch.randn(64, n, dtype=torch.complex64, device='cuda') for n in (120, 131))
assert taken(lambda: torch.fft.fft(smooth)) == 2 * smooth.nbytes
assert taken(lambda: torch.fft.fft(prime)) == 9 * prime.nbytes"
    ));
    assert!(report.is("fits").device()["approximate"].to_string().contains("cuFFT"));
}

/// The sizes are those of a real card, in github.com/cupy/cupy/issues/7261.
#[test]
#[ignore = "needs PyTorch"]
fn a_solvers_workspace_is_cusolvers_own() {
    let report = measure(include_str!("numerical/solvers_workspace_cusolvers.py"));
    assert!(report.is("fits").device()["approximate"].to_string().contains("cuSOLVER"));
}

#[test]
#[ignore = "needs PyTorch"]
fn a_factorisation_succeeds_unless_its_matrix_is_known_to_fail() {
    measure(
        "a = torch.randn(8, 8, dtype=torch.complex64, device='cuda')
if torch.linalg.cholesky_ex(a).info.any(): sys.exit(1)
torch.linalg.ldl_factor(a, hermitian=True), torch.cov(a.real, aweights=a.real[0])
torch.distributions.MultivariateNormal(a.real[0], a.real).rsample()
torch.nn.utils.parametrizations.orthogonal(torch.nn.Linear(8, 8).cuda()).weight
assert torch.linalg.cholesky_ex(-torch.eye(2, device='cuda')).info == 1",
    )
    .is("fits")
    .assumes("factorisations succeed, at train.py:6");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_sparse_result_is_counted_from_known_indices_or_bounded() {
    // The product of a full column and a full row is full.
    let report = measure(
        "line = torch.stack([torch.arange(1024), torch.zeros(1024, dtype=int)]).cuda()
column = torch.sparse_coo_tensor(line, torch.rand(1024, device='cuda'), (1024, 1024))
column = column.coalesce(); column.to_sparse_csr()
assert (column @ column.t())._nnz() == 1 << 20 and (column.t() @ column)._nnz() == 1
def distinct(places): return torch.sparse_coo_tensor(places[None], loss.expand(50), (99,)).coalesce()._nnz()
assert distinct(torch.arange(50).cuda() % 7) == 7 and distinct(loss.long().repeat(50)) == 50",
    );
    let device = report.is("fits").assumes("distinct places, at train.py:9").device();
    assert!(device["peak_allocated"].as_u64().unwrap() > 20 * MIB);
    assert!(device["approximate"].to_string().contains("cuSPARSE"));
    let made_up = "a = torch.sparse_coo_tensor(loss.long().repeat(2, 5), loss.repeat(5), (9, 9))";
    are_stopped(&[
        (&format!("{made_up}\na @ a"), "`sparse.mm`"),
        (&format!("{made_up}.to_sparse_csr()\na @ a"), "`sparse.mm`"),
    ]);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_grouped_product_takes_the_same_whether_or_not_its_groups_are_known() {
    let project = Project::with_script(
        "x, w = (torch.randn(shape, dtype=torch.bfloat16, device='cuda').requires_grad_() for shape in [(4096, 64), (4, 64, 512)])
ends = torch.tensor([0, 96, 1000, 4096], dtype=torch.int32, device='cuda')
if sys.argv[1:]: ends.copy_(loss)
y = torch._grouped_mm(x, w, ends)
y.backward(torch.ones_like(y))
if sys.argv[2:]: take(int(ends[0]))",
    );
    let run = |arguments| project.measure_command(&format!("-- python3 train.py {arguments}"));
    let peak = |arguments| run(arguments).is("fits").device()["peak_allocated"].clone();
    assert_eq!(peak(""), peak("made-up"));
    run("made-up read").is_unknown("train.py:10");
}

#[test]
#[ignore = "needs PyTorch"]
fn the_gradient_of_a_product_finds_no_zeros() {
    let script = "x = torch.rand(9, 9, device='cuda', requires_grad=True)
(x.prod() + x.prod(0).sum() + x.cumprod(1).sum()).backward()";
    measure(script).is("fits").assumes("no factor of a product is zero");
}
