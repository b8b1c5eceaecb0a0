import numpy as np
import pytest
from scipy import special

from unfading.host import portable


def test_exp_and_softmax_agree_with_scipy():
    x = -np.random.RandomState(0).exponential(20, (200, 5))
    np.testing.assert_allclose(portable.exp(x), np.exp(x), rtol=1e-10)
    np.testing.assert_allclose(portable.softmax(x), special.softmax(x, axis=1), rtol=1e-10)


@pytest.mark.parametrize("stack", [(), (0,), (4,)])
def test_solutions_agree_with_lapack(stack):
    random = np.random.RandomState(0)
    rows, right = random.normal(size=(*stack, 30, 40)), random.normal(size=(*stack, 30, 3))
    matrix = rows @ rows.mT
    np.testing.assert_allclose(portable.solve(matrix, right), np.linalg.solve(matrix, right))


def test_a_product_is_summed_in_order_and_never_fused():
    random = np.random.RandomState(0)
    left, right = random.normal(size=(7, 100)), random.normal(size=(100, 33))
    expected = np.zeros((7, 33))
    for column, row in zip(left.T, right, strict=True):
        expected += np.outer(column, row)
    assert np.array_equal(portable.product(left, right), expected)
