// Writes a tile's derivatives, after applying Block's information, its floors on the Hessian and the
// weights. `plain` promises that none of those but min_hess is in use and that the output is
// streamed, and removes the tests for them from the caller's loop.
template <class V> class DerivativeWriter {
    using T = Real<V>;
    const Tile<V> &tile;
    const T min_hess, hess_per_grad;
    const bool weighted, partial, stream;
    T *const grad_out, *const hess_out;
    const T *const information; // null for the true Hessian
    Mask<V> all_done = ~Mask<V>{};

  public:
    // A partial tile goes to `spare` first, so that the loop holds no call. Its last row is for
    // the information.
    using Spare = T[3][TILE_ROWS];

    INLINE DerivativeWriter(const Tile<V> &tile, Spare &spare)
        : tile(tile), min_hess(tile.block.min_hess), hess_per_grad(tile.block.hess_per_grad),
          weighted(tile.block.weight.data), partial(tile.rows < TILE_ROWS),
          stream(tile.block.table.stream && !partial),
          grad_out(partial ? spare[0] : (T *)tile.block.value + tile.start),
          hess_out(partial ? spare[1] : (T *)tile.block.hess + tile.start),
          information(V::single && tile.block.information.levels ? spare[2] : nullptr) {
        if constexpr (V::single) {
            if (information) look_up_information(tile, spare[2]);
        }
    }

    INLINE bool is_plain() const {
        return stream && !weighted && hess_per_grad == 0 && !information;
    }

    // Write one vector from row i, and return the lanes that are done. The rest get a NaN gradient.
    // After the floors, the gradient is multiplied by `factor`, and the Hessian by its square.
    template <bool plain = false> INLINE Mask<V> write(size_t i, V grad, V hess, V factor = 1) {
        if (!plain && V::single && information) {
            const V expected = V::load(information + i);
            hess = where(expected < 0, hess, expected);
            grad = nan_unless(expected == expected, grad);
        }
        hess = max(hess, min_hess);
        if (!plain && hess_per_grad > 0) hess = max(hess, hess_per_grad * abs(grad));
        grad = grad * factor;
        hess = hess * (factor * factor);
        if (!plain && weighted) {
            grad = V::load(tile.weight + i) * grad;
            hess = V::load(tile.weight + i) * hess;
            grad = nan_unless(abs(grad) + abs(hess) < OBJECTIVE_LIMIT, grad);
        }
        if (plain || stream) {
            grad.stream(grad_out + i);
            hess.stream(hess_out + i);
        } else {
            grad.store(grad_out + i);
            hess.store(hess_out + i);
        }
        all_done = all_done & (grad == grad);
        return grad == grad;
    }

    // Copy a partial tile to the output, and list the rows with a NaN gradient as declined.
    INLINE void finish(DeclinedRows &declined) const {
        if (partial) {
            __builtin_memcpy((T *)tile.block.value + tile.start, grad_out, tile.rows * sizeof(T));
            __builtin_memcpy((T *)tile.block.hess + tile.start, hess_out, tile.rows * sizeof(T));
        }
        for (int i = 0; !all(all_done) && i < tile.rows; i += V::lanes) {
            V grad = V::load(grad_out + i);
            declined.add<V>(grad == grad, tile.start + i);
        }
    }
};
