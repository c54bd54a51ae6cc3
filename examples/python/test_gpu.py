"""Tests beside PyTorch and CuPy, for a real GPU. Name a class to run only that library's."""

import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import offload_example as example
from test_example import signal, smoothed

LENGTH = 1_000_003
# About a tenth of a second.
SLOW_CYCLES = 200_000_000


class Common:
    """A subclass has `to_gpu`, `to_host`, `streams`, `delay` and `empty_cache`."""

    def setUp(self):
        # Loading a kernel may wait for the whole GPU, which would hide a missing wait.
        example.smooth_on_gpu(self.to_gpu(signal(LENGTH)), 3)

    def assert_holds(self, array, expected):
        np.testing.assert_array_equal(self.to_host(array), expected)

    def test_results(self):
        for length in [0, 1, 3, 1000, LENGTH]:
            for steps in [0, 1, 2, 101]:
                array = self.to_gpu(signal(length))
                example.smooth_on_gpu(array, steps)
                self.assert_holds(array, smoothed(signal(length), steps))

    def test_it_follows_slow_work_on_the_current_stream(self):
        for stream in self.streams() * 2:
            with stream:
                array, source = self.to_gpu(np.zeros(LENGTH, np.float32)), self.to_gpu(signal(LENGTH))
                self.delay()
                array += source
                example.smooth_on_gpu(array, 3)
                array *= 2
                self.assert_holds(array, 2 * smoothed(signal(LENGTH), 3))

    def test_a_slice_changes_only_its_own_elements(self):
        for start in [1, 2, 3, 4, 129]:
            for steps in [1, 2]:
                array, expected = self.to_gpu(signal(5000)), signal(5000)
                example.smooth_on_gpu(array[start:-7], steps)
                expected[start:-7] = smoothed(expected[start:-7], steps)
                self.assert_holds(array, expected)

    def test_the_allocator_keeps_and_reuses_its_memory(self):
        # The small ones share a block of the driver's, and the large one spans several mappings where those grow.
        for lengths in [[100] * 20, [30_000_000], [3000, 100, LENGTH] * 2]:
            arrays = [self.to_gpu(signal(length)) for length in lengths]
            for array in arrays[::2]:
                example.smooth_on_gpu(array, 1)
            example.release_memory()
            example.smooth(signal(lengths[0]), 2)
            for number, (array, length) in enumerate(zip(arrays, lengths)):
                self.assert_holds(array, smoothed(signal(length), 1 - number % 2))
            del arrays, array
            self.empty_cache()

    def test_threads(self):
        def work(length):
            with self.streams()[-1]:
                array = self.to_gpu(signal(length))
                for _ in range(10):
                    example.smooth_on_gpu(array, 3)
                    array *= 2
                self.assert_holds(array, 1024 * smoothed(signal(length), 30))

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(10_000, 10_016)))

    def test_a_thread_that_has_never_used_cuda(self):
        array = self.to_gpu(signal(1000))
        with ThreadPoolExecutor(1) as pool:
            pool.submit(example.smooth_on_gpu, array).result()
        self.assert_holds(array, smoothed(signal(1000), 1))

    def test_wrong_arrays(self):
        for dtype in [np.float64, np.float16, np.int32]:
            self.assertRaisesRegex(TypeError, "float32", example.smooth_on_gpu, self.to_gpu(np.zeros(8, dtype)))
        array = self.to_gpu(signal(8))
        self.assertRaisesRegex(ValueError, "contiguous", example.smooth_on_gpu, array[::2])
        self.assertRaisesRegex(ValueError, "one dimension", example.smooth_on_gpu, array.reshape(2, 4))
        self.assertRaisesRegex(TypeError, "host's memory", example.smooth, array)
        self.assert_holds(array, signal(8))

    def test_the_library_works_after_a_panic(self):
        for steps in [1, 2, 3]:
            values = signal(1000)
            values[500] = np.nan
            array = self.to_gpu(values)
            self.assertRaisesRegex(RuntimeError, "not finite", example.smooth_on_gpu, array, steps)
            array[:] = 1
            example.smooth_on_gpu(array, steps)
            self.assert_holds(array + 1, np.full(1000, 2))


class PyTorch(Common, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        global torch
        import torch

    def to_gpu(self, values):
        return torch.from_numpy(values).cuda()

    def to_host(self, array):
        return array.cpu().numpy()

    def streams(self):
        return [torch.cuda.stream(stream) for stream in [torch.cuda.default_stream(), torch.cuda.Stream()]]

    def delay(self):
        torch.cuda._sleep(SLOW_CYCLES)

    def empty_cache(self):
        torch.cuda.empty_cache()

    def test_a_tensor_on_the_host_is_refused(self):
        self.assertRaisesRegex(TypeError, "CUDA GPU", example.smooth_on_gpu, torch.zeros(8))

    def test_autograd_hears_of_the_write(self):
        weights, array = torch.ones(8, device="cuda", requires_grad=True), self.to_gpu(signal(8))
        self.assertRaisesRegex(RuntimeError, "grad", example.smooth_on_gpu, weights)
        loss = (weights * array).sum()
        example.smooth_on_gpu(array)
        self.assertRaisesRegex(RuntimeError, "inplace", loss.backward)


class CuPy(Common, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        global cupy
        import cupy

        source = "long long start = clock64(); while (clock64() - start < cycles) {}"
        cls.spin = cupy.RawKernel('extern "C" __global__ void spin(long long cycles) { %s }' % source, "spin")

    def to_gpu(self, values):
        array = cupy.asarray(values)
        cupy.cuda.get_current_stream().synchronize()
        return array

    def to_host(self, array):
        return array.get()

    def streams(self):
        return [cupy.cuda.Stream.null, cupy.cuda.Stream.ptds, cupy.cuda.Stream(non_blocking=True)]

    def delay(self):
        self.spin((1,), (1,), (np.int64(SLOW_CYCLES),))

    def empty_cache(self):
        cupy.get_default_memory_pool().free_all_blocks()

    def test_managed_and_stream_ordered_memory(self):
        for allocator in [cupy.cuda.malloc_managed, cupy.cuda.malloc_async]:
            with cupy.cuda.using_allocator(allocator):
                array = self.to_gpu(signal(LENGTH))
            example.smooth_on_gpu(array, 3)
            self.assert_holds(array, smoothed(signal(LENGTH), 3))


if __name__ == "__main__":
    unittest.main()
