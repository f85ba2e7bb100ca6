"""`soak` on the CPU, through its command line."""

import unittest

from test_train import finish, pick, start

SOAK = "-m workloads soak --device cpu --ranks 3 --seconds "


class SoakTest(unittest.TestCase):
    def test_right_results_pass(self) -> None:
        code, lines = finish(start(SOAK + "0.2"))
        results = pick(lines, "result", wrong_products=0, wrong_sums=0, ranks=3)
        self.assertEqual((code, len(results), len({line["sums"] for line in results})), (0, 3, 1))
        self.assertTrue(all(line["products"] >= line["sums"] > 0 for line in results))

    def test_a_wrong_bit_is_counted_on_its_rank_and_stops_all(self) -> None:
        code, lines = finish(start(SOAK + "3600", PLANT_WRONG_PRODUCT="0", PLANT_WRONG_SUM="2"))
        wrong = [(line["wrong_products"] > 0, line["wrong_sums"] > 0) for line in pick(lines, "result")]
        self.assertEqual((code, wrong), (1, [(True, False), (False, False), (False, True)]))
