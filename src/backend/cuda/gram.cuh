/* The Gram matrix of a tile in shared memory, accumulated in registers by the float64 tensor cores.
 *
 * Its upper triangle is divided into 16 x 16 squares, and each warp owns a few consecutive ones.
 * In PTX's mma.m16n8k4, lane 4 g + t holds A[g][t], A[g + 8][t] and B[t][g], and receives
 * C[g][2 t], C[g][2 t + 1], C[g + 8][2 t] and C[g + 8][2 t + 1]. Here t is a row of the tile, and g
 * stands for a square's columns 2 g and 2 g + 1, so that one 16-byte load gives either operand. */
#ifndef OF_BACKEND_CUDA_GRAM_CUH
#define OF_BACKEND_CUDA_GRAM_CUH

#include "backend/cuda/block.cuh"

namespace
{

#ifdef __CUDACC__ /* the emulator has its own definition */
__device__ inline void multiply_fragments(double (&c)[4], double2 a, double b)
{
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a.x), "d"(a.y), "d"(b));
#else
#pragma unroll
    for (int half = 0; half < 2; half++)
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+d"(c[2 * half]), "+d"(c[2 * half + 1])
            : "d"(half ? a.y : a.x), "d"(b));
#endif
}
#endif

constexpr int SQUARE_SIZE = 16, MMA_DEPTH = 4;
constexpr int GRAM_ROW_PADDING = 4; /* puts the four rows of a fragment in different banks */
constexpr int MAX_WARP_SQUARES = 5; /* 36 squares for OF_GPU_MAX_FUSED_GRAM_SIZE, on 8 warps */

struct gram_accumulator {
    int square_count;
    int first_row[MAX_WARP_SQUARES], first_column[MAX_WARP_SQUARES];
    double sums[MAX_WARP_SQUARES][2][4];

    /* Warps w and w + 4 share a tensor core, so the first warps take the remainder. */
    __device__ void assign_squares(int size)
    {
        const int side = (size + SQUARE_SIZE - 1) / SQUARE_SIZE, total = side * (side + 1) / 2;
        const int warp = get_thread_index() / WARP_THREADS, remainder = total % BLOCK_WARPS;
        square_count = total / BLOCK_WARPS + (warp < remainder);
        int row = 0, column = total / BLOCK_WARPS * warp + (warp < remainder ? warp : remainder);
#pragma unroll
        for (int s = 0; s < MAX_WARP_SQUARES; s++, column++) {
            while (s < square_count && column >= side) column -= side - ++row;
            first_row[s] = row * SQUARE_SIZE, first_column[s] = column * SQUARE_SIZE;
        }
    }

    template <int count> __device__ void add_squares(const double *tile, int row_count, int stride)
    {
        const int lane = get_thread_index() % WARP_THREADS;
        const auto *pairs = reinterpret_cast<const double2 *>(tile);
#pragma unroll 2
        for (int row = lane % MMA_DEPTH; row < row_count; row += MMA_DEPTH) {
            const int index = row * stride / 2 + lane / MMA_DEPTH;
            double2 a = {};
#pragma unroll
            for (int s = 0; s < count; s++) {
                if (s == 0 || first_row[s] != first_row[s - 1]) a = pairs[index + first_row[s] / 2];
                const double2 b = pairs[index + first_column[s] / 2];
                multiply_fragments(sums[s][0], a, b.x);
                multiply_fragments(sums[s][1], a, b.y);
            }
        }
    }

    /* A constant count leaves the loop without branches. */
    __device__ void add_tile(const double *tile, int row_count, int stride)
    {
        if (square_count == 1) add_squares<1>(tile, row_count, stride);
        if (square_count == 2) add_squares<2>(tile, row_count, stride);
        if (square_count == 3) add_squares<3>(tile, row_count, stride);
        if (square_count == 4) add_squares<4>(tile, row_count, stride);
        if (square_count == 5) add_squares<5>(tile, row_count, stride);
    }

    __device__ void add_to_matrix(double *matrix, int size) const
    {
        const int lane = get_thread_index() % WARP_THREADS;
#pragma unroll
        for (int s = 0; s < MAX_WARP_SQUARES; s++) {
#pragma unroll
            for (int entry = 0; entry < 8; entry++) {
                const int half = entry / 4, k = entry % 4;
                const int row = first_row[s] + lane / 4 * 2 + k / 2,
                          column = first_column[s] + (lane % 4 * 2 + k % 2) * 2 + half;
                if (s < square_count && row <= column && column < size)
                    matrix[row + column * size] += sums[s][half][k];
            }
        }
    }
};

} // namespace

#endif
