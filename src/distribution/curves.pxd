# How a numeric outcome is distributed within one level. docs/maths.md derives the formulas.
#
# The quantile function is the power curve that has the level's lowest, mean and highest value. It
# is flat at the end nearer to the mean, so one outlier moves few quantiles. A fraction is a
# distance from the flat end, over the level's width, which keeps its digits beside an outlier.
# Its CDF is fraction ** exponent. On a grid, the level's points share the width equally.

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport ceil, expm1, fabs, floor, log, pow, rint

from cumulative cimport clipped


cdef enum:
    SUMMED_POINTS = 32  # beyond these, the Euler-Maclaurin formula is exact to 1e-11


cdef struct Curve:
    double low, high  # finite
    double half_width  # which cannot overflow
    double power, exponent  # of the quantile function, and of its inverse
    # Whether the flat end is the upper one, as 0 or 1. A branch on it would often be mispredicted.
    double is_mirrored
    double flat_end, far_end
    double direction  # from the one to the other, as 1 or -1
    # On a grid: its step, or 0 for none; 10 ** its decimals, or 0; and the level's points.
    double step, rounder, points
    double sums[SUMMED_POINTS + 1]  # `mean_index_up_to` at each of the first indices


cdef inline void set_flat_end(Curve *curve, bint is_upper) noexcept nogil:
    curve.is_mirrored, curve.direction = is_upper, -1 if is_upper else 1
    curve.flat_end = curve.high if is_upper else curve.low
    curve.far_end = curve.low if is_upper else curve.high


cdef inline double mirrored(const Curve *curve, double probability) noexcept nogil:
    """Convert a probability from the lower end to one from the flat end, or back."""
    return curve.is_mirrored + curve.direction * probability


cdef inline double grid_point(const Curve *curve, double index) noexcept nogil:
    """Return a level's point, counted from its lowest."""
    cdef double point = curve.low + index * curve.step
    if index >= curve.points - 1:
        return curve.high
    if index <= 0:
        return curve.low
    return rint(point * curve.rounder) / curve.rounder if curve.rounder else point


cdef inline double value_at_fraction(const Curve *curve, double fraction) noexcept nogil:
    cdef double half_value = curve.flat_end / 2 + curve.direction * curve.half_width * fraction
    return curve.far_end if fraction >= 1 else clipped(2 * half_value, curve.low, curve.high)


cdef inline double fraction_at_value(const Curve *curve, double value) noexcept nogil:
    """Invert `value_at_fraction`, for a level that has a width."""
    return fabs(clipped(value, curve.low, curve.high) / 2 - curve.flat_end / 2) / curve.half_width


cdef inline double quantile_in_level(const Curve *curve, double probability) noexcept nogil:
    """Return the least value up to which a level has that fraction of its probability."""
    if curve.half_width == 0:
        return curve.low
    cdef double fraction = pow(clipped(mirrored(curve, probability), 0, 1), curve.power)
    cdef double value
    if not curve.step:
        # Near its flat end, a curve's CDF can rise by much within the rounding of one value.
        value = value_at_fraction(curve, fraction)
        value += (probability > 0) * (fabs(value) * DBL_EPSILON + 4 * DBL_MIN)
        return min(value, curve.high)
    if curve.is_mirrored:
        return grid_point(curve, curve.points - floor(curve.points * fraction) - 1)
    return grid_point(curve, ceil(curve.points * fraction) - 1)


cdef inline double cdf_in_level(const Curve *curve, double value, bint inclusive) noexcept nogil:
    """Return the CDF within a level, at a value or just below it; 0 if the level has no width."""
    cdef double fraction, passed, nearest
    if curve.half_width == 0:
        return 0
    if curve.step:
        passed = rint((clipped(value, curve.low, curve.high) - curve.low) / curve.step)
        nearest = grid_point(curve, passed)
        passed += nearest <= value if inclusive else nearest < value
        fraction = (curve.points - passed if curve.is_mirrored else passed) / curve.points
    else:
        fraction = fraction_at_value(curve, value)
    return mirrored(curve, pow(fraction, curve.exponent))


cdef inline double beyond(double fraction, double exponent) noexcept nogil:
    """Return the probability of a larger fraction."""
    return -expm1(exponent * log(fraction)) if fraction < 1 else 0


cdef inline double mean_fraction_up_to(double limit, double exponent) noexcept nogil:
    """Return the mean of min(fraction, limit), which is the integral of `beyond`."""
    return limit * (exponent + beyond(limit, exponent)) / (1 + exponent)


cdef inline double euler_maclaurin(const Curve *curve, double index) noexcept nogil:
    """Return the sum of `beyond` over the grid's points up to an index, but for a constant."""
    cdef double exponent = curve.exponent, last = beyond(index / curve.points, exponent)
    cdef double slope = -exponent * (1 - last) / index
    cdef double third_derivative = slope * (exponent - 1) * (exponent - 2) / (index * index)
    cdef double integral = index * (exponent + last) / (1 + exponent)
    return integral + last / 2 + slope / 12 - third_derivative / 720


cdef inline double mean_index_up_to(const Curve *curve, double limit) noexcept nogil:
    """Return the mean of min(index, limit), where the grid's points count from the flat end."""
    cdef double whole = floor(limit)
    cdef double total = (limit - whole) * beyond((whole + 1) / curve.points, curve.exponent)
    if not whole > SUMMED_POINTS:
        return total + curve.sums[<int>whole if whole > 0 else 0]
    total += euler_maclaurin(curve, whole) - euler_maclaurin(curve, SUMMED_POINTS)
    return total + curve.sums[<int>SUMMED_POINTS]


cdef inline void set_power(Curve *curve, double power) noexcept nogil:
    cdef int j
    curve.power, curve.exponent = power, 1 / power
    for j in range(1, SUMMED_POINTS + 1 if curve.step else 0):
        curve.sums[j] = curve.sums[j - 1] + beyond(j / curve.points, curve.exponent)


cdef inline void fit_power(Curve *curve, double position) noexcept nogil:
    """Set the power that puts the mean at this fraction, which is at most a half."""
    cdef double smooth = 1 / position - 1  # the mean of u ** power over [0, 1] is 1 / (power + 1)
    cdef double least = max(smooth / 4, 1), most = 2 * smooth, last = curve.points - 1
    cdef int _
    if not curve.step or last == 0:
        set_power(curve, smooth)
        return
    for _ in range(50):  # bisection, as rounding to the points moves the mean
        set_power(curve, (least + most) / 2)
        if mean_index_up_to(curve, last) > position * last:
            least = curve.power
        else:
            most = curve.power
    set_power(curve, least)


cdef inline double mean_up_to(const Curve *curve, double limit) noexcept nogil:
    """Return the mean of min(fraction, limit), where a grid's outer points are at 0 and 1."""
    if curve.step:
        return mean_index_up_to(curve, limit * (curve.points - 1)) / (curve.points - 1)
    return mean_fraction_up_to(limit, curve.exponent)


cdef inline double clipped_mean(const Curve *curve, double low, double high) noexcept nogil:
    """Return the mean of a level's values, clipped to bounds of which one lies inside it."""
    cdef double near = fraction_at_value(curve, high if curve.is_mirrored else low)
    cdef double far = fraction_at_value(curve, low if curve.is_mirrored else high)
    return value_at_fraction(curve, near + (mean_up_to(curve, far) - mean_up_to(curve, near)))
