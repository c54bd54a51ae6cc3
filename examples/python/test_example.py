"""Tests that need only NumPy. They pass with a GPU, with the simulator and with neither."""

import ctypes
import os
import unittest

import numpy as np
import offload_example as example

HAS_GPU = os.environ.get("OFFLOAD_TARGET") == "gpu"


def signal(length):
    return np.random.default_rng(length).random(length, dtype=np.float32)


def smoothed(values, steps):
    """What the extension computes, to the last bit."""
    values = values.copy()
    for _ in range(steps):
        values[1:-1] = 0.25 * values[:-2] + 0.5 * values[1:-1] + 0.25 * values[2:]
    return values


class NumPy(unittest.TestCase):
    def test_results(self):
        for length in [0, 1, 2, 3, 1000]:
            for steps in [0, 1, 4]:
                values = signal(length)
                example.smooth(values, steps)
                np.testing.assert_array_equal(values, smoothed(signal(length), steps))

    def test_a_view_changes_only_its_own_elements(self):
        values, expected = signal(100), signal(100)
        example.smooth(values[90:10:-3])
        expected[90:10:-3] = smoothed(expected[90:10:-3], 1)
        np.testing.assert_array_equal(values, expected)

    def test_wrong_arrays(self):
        for wrong in [np.zeros(4), np.zeros(4, np.int32), np.zeros(4, ">f4"), [1.0, 2.0]]:
            self.assertRaisesRegex(TypeError, "float32", example.smooth, wrong)
        self.assertRaisesRegex(ValueError, "one dimension", example.smooth, np.zeros((2, 2), np.float32))
        self.assertRaisesRegex(ValueError, "read-only", example.smooth, np.frombuffer(bytes(16), np.float32))
        self.assertRaisesRegex(TypeError, "CUDA GPU", example.smooth_on_gpu, signal(4))

    def test_a_panic_is_an_exception(self):
        values = np.array([0, 1, 0, np.inf], np.float32)
        self.assertRaisesRegex(RuntimeError, "not finite", example.smooth, values, 2)
        np.testing.assert_array_equal(values, [0, 1, 0, np.inf])


class Described:
    """An array that is only its interface."""

    def __init__(self, **entries):
        self.__cuda_array_interface__ = dict(version=3, typestr="<f4", shape=(4,), data=(0, False)) | entries


class Interface(unittest.TestCase):
    def test_wrong_arrays(self):
        self.assertRaisesRegex(TypeError, "float32", example.smooth_on_gpu, Described(typestr="<f8"))
        for text, wrong in {
            "one dimension": Described(shape=(2, 2)),
            "contiguous": Described(strides=(8,)),
            "mask": Described(mask=Described()),
            "read-only": Described(data=(0, True)),
            "version": Described(version=4),
        }.items():
            self.assertRaisesRegex(ValueError, text, example.smooth_on_gpu, wrong)
        self.assertRaisesRegex(RuntimeError, "cannot borrow", example.smooth_on_gpu, Described())

    @unittest.skipUnless(os.environ.get("OFFLOAD_TARGET") == "cpu", "it needs OFFLOAD_TARGET=cpu")
    def test_no_gpu_is_an_exception(self):
        self.assertRaisesRegex(RuntimeError, "OFFLOAD_TARGET", example.gpus)

    @unittest.skipUnless(HAS_GPU, "it needs OFFLOAD_TARGET=gpu")
    def test_memory_from_the_driver(self):
        self.assertTrue(example.gpus())
        driver, values = ctypes.CDLL("libcuda.so.1"), signal(1000)
        context, stream, memory = (ctypes.c_void_p() for _ in range(3))
        host, size = ctypes.c_void_p(values.ctypes.data), ctypes.c_size_t(values.nbytes)

        def call(name, *arguments):
            self.assertEqual(getattr(driver, name)(*arguments), 0, name)

        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        call("cuCtxSetCurrent", context)
        call("cuStreamCreate", ctypes.byref(stream), 1)
        call("cuMemAlloc_v2", ctypes.byref(memory), size)
        for start, steps in [(0, 2), (0, 3), (1, 3)]:
            expected = np.concatenate([values[:start], smoothed(values[start:], steps)])
            call("cuMemcpyHtoDAsync_v2", memory, host, size, stream)
            array = Described(shape=(1000 - start,), data=(memory.value + 4 * start, False), stream=stream.value)
            example.smooth_on_gpu(array, steps)
            call("cuMemcpyDtoHAsync_v2", host, memory, size, stream)
            call("cuStreamSynchronize", stream)
            np.testing.assert_array_equal(values, expected)
        example.release_memory()
        call("cuMemFree_v2", memory)


if __name__ == "__main__":
    unittest.main()
