// Convolution of unsigned bytes with signed 8-bit weights, for processors that have AVX2 but not VNNI.
// Four products are added in 16 bits before they are widened, which takes three multiplications where two pairs take
// four. kernels/quant/int8_native.py packs the weights so that no such sum can overflow; the twin is in kernels/quant/int8.py.
#ifdef __AVX2__
#include <immintrin.h>

#include <memory>

#include "binding.h"
#include "threads.h"

namespace oarlock::int8 {

using Byte = std::uint8_t;
using Sizes = Array<const std::int32_t>;

constexpr Index CHANNELS = 16;  // of a panel
constexpr Index DEPTH = 8;      // the bytes of the input that a step reads
constexpr Index PIXELS = 4;     // of a tile
constexpr Index CHUNK = 128;    // the pixels that meet every panel before the next ones do
constexpr Index STEP_BYTES = CHANNELS * DEPTH;

// Images with their channels last.
struct Shape {
    Index count, height, width, channels;

    template <class A>
    Shape(const A& array, const char* name) {
        require(array.is_valid() && array.ndim() == 4, name, "must have 4 axes");
        count = array.shape(0), height = array.shape(1), width = array.shape(2), channels = array.shape(3);
    }
};

// What becomes of the sums of one panel.
struct Ending {
    const float *factors, *bias;
    const Byte* residual;
    float residual_step, lowest, highest, inverse_step;
    int residual_zero, zero;
    Byte* bytes;
    float* floats;
    Index stride, channels;

    // Two vectors of sums for each pixel.
    __attribute__((noinline)) void finish(const __m256i* sums, Index pixel, Index count) const {
        Ending kept = *this;  // as far as the compiler knows, a store may change any member
        if (channels == CHANNELS)
            for (Index at = 0; at < count; ++at) kept.finish_one(sums + 2 * at, (pixel + at) * kept.stride, CHANNELS);
        else
            for (Index at = 0; at < count; ++at) finish_one(sums + 2 * at, (pixel + at) * stride, channels);
    }

private:
    INLINE void finish_one(const __m256i* sums, Index at, Index width) const {
        __m128i given = _mm_setzero_si128();
        if (residual) std::memcpy(&given, residual + at, width);
        __m256 out[] = {value(sums[0], 0, given), value(sums[1], 8, _mm_srli_si128(given, 8))};
        if (floats) {
            std::memcpy(floats + at, out, width * sizeof(float));
            return;
        }
        __m256i words = _mm256_permute4x64_epi64(_mm256_packs_epi32(level(out[0]), level(out[1])), 0b11011000);
        __m128i levels = _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
        std::memcpy(bytes + at, &levels, width);
    }

    INLINE __m256 value(__m256i sums, Index from, __m128i given) const {
        __m256 out = _mm256_cvtepi32_ps(sums) * _mm256_loadu_ps(factors + from) + _mm256_loadu_ps(bias + from);
        if (residual) {
            __m256i levels = _mm256_sub_epi32(_mm256_cvtepu8_epi32(given), _mm256_set1_epi32(residual_zero));
            out += _mm256_cvtepi32_ps(levels) * residual_step;
        }
        return _mm256_max_ps(_mm256_set1_ps(lowest), out);
    }

    INLINE __m256i level(__m256 out) const {
        __m256 clipped = _mm256_min_ps(_mm256_max_ps(out * inverse_step, _mm256_set1_ps(-256)), _mm256_set1_ps(highest));
        return _mm256_add_epi32(_mm256_cvtps_epi32(clipped), _mm256_set1_epi32(zero));
    }
};

// The steps of one panel. Each has an offset in the window, and for it 2 x 16 x 4 weights.
struct Panel {
    const std::int8_t* weights;
    const std::int32_t *offsets, *first_sums;
    Index steps;

    // Meanwhile it fetches an eighth of a panel from `ahead` into the cache.
    template <int COUNT>
    __attribute__((noinline)) void tile(const Byte* const* windows, std::uintptr_t ahead, __m256i* out) const {
        auto load = [](const void* from) INLINED { return _mm256_loadu_si256(static_cast<const __m256i*>(from)); };
        auto spread = [](const Byte* from) INLINED { return _mm256_broadcastd_epi32(_mm_loadu_si32(from)); };
        __m256i sums[COUNT][2];
#pragma GCC unroll 4
        for (int row = 0; row < COUNT; ++row) sums[row][0] = load(first_sums), sums[row][1] = load(first_sums + 8);
        const std::int8_t* next = weights;
        for (Index step = 0; step < steps; ++step, next += STEP_BYTES) {
            Index offset = offsets[step];
            __builtin_prefetch(reinterpret_cast<const void*>(ahead + step * (STEP_BYTES / 8)), 0, 2);
#pragma GCC unroll 4
            for (int row = 0; row < COUNT; ++row) {
                __m256i early = spread(windows[row] + offset), late = spread(windows[row] + offset + 4);
#pragma GCC unroll 2
                for (int half = 0; half < 2; ++half) {
                    __m256i four = _mm256_add_epi16(_mm256_maddubs_epi16(early, load(next + 32 * half)),
                                                    _mm256_maddubs_epi16(late, load(next + 64 + 32 * half)));
                    // With the intrinsic, GCC copies each sum to another register and back.
                    asm("vpaddd %1, %0, %0" : "+x"(sums[row][half]) : "x"(_mm256_madd_epi16(four, _mm256_set1_epi16(1))));
                }
            }
        }
#pragma GCC unroll 4
        for (int row = 0; row < COUNT; ++row) out[2 * row] = sums[row][0], out[2 * row + 1] = sums[row][1];
    }

    void multiply(const Byte* const* windows, Index count, __m256i* out) const {
        auto following = reinterpret_cast<std::uintptr_t>(weights + steps * STEP_BYTES);
        Index at = 0;
        for (; at + PIXELS <= count; at += PIXELS)
            tile<PIXELS>(windows + at, following + at / PIXELS % 8 * steps * (STEP_BYTES / 8), out + 2 * at);
        for (; at < count; ++at) tile<1>(windows + at, following, out + 2 * at);
    }
};

// With room at the end, because a window's last step may read past it.
std::unique_ptr<Byte[]> padded(const Byte* x, Shape in, Index top, Index left, int zero) {
    Index row = in.width * in.channels, margin = left * in.channels, stride = row + 2 * margin;
    Index height = in.height + 2 * top, size = in.count * height * stride + DEPTH;
    std::unique_ptr<Byte[]> all(new Byte[size]);
    std::memset(all.get(), zero, size);
    for (Index image = 0; image < in.count; ++image)
        for (Index y = 0; y < in.height; ++y, x += row)
            std::memcpy(all.get() + (image * height + top + y) * stride + margin, x, row);
    return all;
}

// `window` has the sizes, the padding and the strides, each as height and width. `starts` divides the steps among the
// panels. One of `bytes` and `floats` takes the result.
void convolve(Array<const Byte> x, float step, int zero, Sizes window, Array<const std::int8_t> weights_, Sizes places,
              Array<const Index> starts, Sizes totals, In steps_and_bias_, Array<const Byte> residual,
              float residual_step, int residual_zero, bool relu, Array<Byte> bytes, float out_step, int out_zero,
              int out_top, Out floats, int threads) {
    require(bytes.is_valid() != floats.is_valid(), "the result", "must be either bytes or floats");
    Shape in(x, "x"), out = bytes.is_valid() ? Shape(bytes, "bytes") : Shape(floats, "floats");
    require(window.is_valid() && window.size() == 6, "window", "must have 6 numbers");
    const std::int32_t* given = window.data();
    Index rows = given[0], columns = given[1], top = given[2], left = given[3], down = given[4], across = given[5];
    require(std::min({rows, columns, down, across}) > 0 && std::min(top, left) >= 0, "window", "is out of range");
    Index height = in.height + 2 * top, width = in.width + 2 * left, pixels = out.count * out.height * out.width;
    require(out.count == in.count && (out.height - 1) * down + rows <= height &&
                (out.width - 1) * across + columns <= width,
            "the result", "is larger than x allows");
    require(!residual.is_valid() || Index(residual.size()) == pixels * out.channels, "residual", "has the wrong size");
    require(rows * width * in.channels < INT32_MAX, "x", "is too wide");

    auto weights = rows_of(weights_, "weights", ANY, STEP_BYTES);
    Sequences panels(starts, weights.count);
    Index channels = panels.count * CHANNELS, in_a_row = divide_up(columns * in.channels, DEPTH);
    auto steps_and_bias = rows_of(steps_and_bias_, "steps_and_bias", 2, channels);
    require(panels.count == divide_up(out.channels, CHANNELS), "starts", "must have a panel for each 16 channels");
    require(totals.is_valid() && Index(totals.size()) == channels, "totals", "must have one for each channel");
    require(places.is_valid() && Index(places.size()) == weights.count, "places", "must have one for each step");
    std::uint32_t last = 0;
    for (Index at = 0; at < weights.count; ++at) last = std::max(last, std::uint32_t(places.data()[at]));
    require(last < rows * in_a_row, "places", "must be inside the window");

    std::vector<std::int32_t> by_place(rows * in_a_row), offsets(weights.count), first_sums(channels);
    std::vector<float> factors(channels);
    for (Index at = 0; at < rows * in_a_row; ++at)
        by_place[at] = at / in_a_row * width * in.channels + at % in_a_row * DEPTH;
    std::transform(places.data(), places.data() + weights.count, offsets.begin(), [&](auto at) { return by_place[at]; });
    for (Index at = 0; at < channels; ++at)
        first_sums[at] = std::int32_t(Index(-zero) * totals.data()[at]), factors[at] = steps_and_bias[0][at] * step;
    auto image = padded(x.data(), in, top, left, zero);
    std::vector<const Byte*> windows;
    windows.reserve(pixels);
    for (Index at = 0; at < out.count; ++at)
        for (Index y = 0; y < out.height; ++y)
            for (Index column = 0; column < out.width; ++column)
                windows.push_back(image.get() + ((at * height + y * down) * width + column * across) * in.channels);

    Index chunks = divide_up(pixels, CHUNK), tiles = divide_up(pixels, PIXELS);
    parallel_for(chunks * panels.count, pixels * weights.count * 4, threads, [&](Index task) {
        Index chunk = task / panels.count, index = task % panels.count, from = index * CHANNELS;
        Panel panel{weights[panels.begin(index)], offsets.data() + panels.begin(index), &first_sums[from], panels.length(index)};
        auto part = [from](auto* data) { return data ? data + from : nullptr; };
        Ending ending{factors.data() + from, steps_and_bias[1] + from, part(residual.data()),
                      residual_step, relu ? 0.f : -__builtin_inff(), float(out_top), 1 / out_step,
                      residual_zero, out_zero, part(bytes.data()), part(floats.data()),
                      out.channels, std::min(CHANNELS, out.channels - from)};
        Index pixel = tiles * chunk / chunks * PIXELS, end = std::min(pixels, tiles * (chunk + 1) / chunks * PIXELS);
        __m256i sums[2 * CHUNK];
        panel.multiply(&windows[pixel], end - pixel, sums);
        ending.finish(sums, pixel, end - pixel);
    });
}

const Export exports[] = {{"int8_convolve", convolve}};

}  // namespace oarlock::int8
#endif
