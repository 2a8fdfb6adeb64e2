import unittest

import twice


class Twice(unittest.TestCase):
    def test_it_doubles(self):
        self.assertEqual(twice.twice(21), 42)
