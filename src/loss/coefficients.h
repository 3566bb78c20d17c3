// Written by tools/coefficients.py: change that, not this. Highest power first.
// Errors are those of the approximation, before rounding.
template <class T> struct Coefficients;

template <> struct Coefficients<float> {
    // pdf(x) / sf(x) - x for the standard normal, 0 <= x <= 128: relative error 6.3e-08
    static constexpr float mean_excess_top[] = {
        1.00000060e+00f,
        1.01185400e+01f,
        4.99335503e+01f,
        1.36667566e+02f,
        1.85697170e+02f,
    };
    static constexpr float mean_excess_bottom[] = {
        1.00000000e+00f,
        1.01186471e+01f,
        5.19274646e+01f,
        1.57063318e+02f,
        2.77283376e+02f,
        2.32736874e+02f,
    };
    // (exp(x) - 1 - x) / x^2, |x| <= log(2) / 2: relative error 1.2e-07
    static constexpr float exp_rest[] = {
        1.39012945e-03f,
        8.36316210e-03f,
        4.16668536e-02f,
        1.66665772e-01f,
        4.99999996e-01f,
    };
    // atanh(s) / s in x = s^2, |s| <= 3 - sqrt(8): relative error 7.0e-10
    static constexpr float atanh_ratio[] = {
        1.49643193e-01f,
        1.99873424e-01f,
        3.33334085e-01f,
        9.99999999e-01f,
    };
    // atan(s) / s in x = s^2, |s| <= 1: relative error 8.8e-10
    static constexpr float atan_ratio_top[] = {
        1.76304018e-01f,
        5.67107930e+00f,
        2.23760951e+01f,
        1.98184555e+01f,
    };
    static constexpr float atan_ratio_bottom[] = {
        1.00000000e+00f,
        1.13681900e+01f,
        2.89822446e+01f,
        1.98184555e+01f,
    };
    // (s / expm1(s) - 1 + s / 2) / s^2 in x = s^2, |s| <= 1: relative error 1.9e-09
    static constexpr float bernoulli_rest[] = {
        -7.86397930e-07f,
        3.30438693e-05f,
        -1.38888393e-03f,
        8.33333332e-02f,
    };
};

template <> struct Coefficients<double> {
    // pdf(x) / sf(x) - x for the standard normal, 0 <= x <= 128: relative error 5.7e-16
    static constexpr double mean_excess_top[] = {
        9.9999999999977429e-01,
        2.7380340312974344e+01,
        3.7492504271605196e+02,
        3.3063579157896124e+03,
        2.0511695279042793e+04,
        9.2512917171284615e+04,
        3.0362275164307380e+05,
        7.0303070792422572e+05,
        1.0545262132761995e+06,
        8.0053598868227785e+05,
    };
    static constexpr double mean_excess_bottom[] = {
        1.0000000000000000e+00,
        2.7380340312883401e+01,
        3.7692504273133255e+02,
        3.3611185949842638e+03,
        2.1255545449188441e+04,
        9.8961347546199730e+04,
        3.4243869069183519e+05,
        8.6936624033194338e+05,
        1.5540696023470091e+06,
        1.7785956130757160e+06,
        1.0033230720453408e+06,
    };
    // (exp(x) - 1 - x) / x^2, |x| <= log(2) / 2: relative error 2.7e-18
    static constexpr double exp_rest[] = {
        2.0889382851834279e-09,
        2.5105212388944933e-08,
        2.7557349664505953e-07,
        2.7557255421139834e-06,
        2.4801587245619989e-05,
        1.9841269874794145e-04,
        1.3888888888918041e-03,
        8.3333333333261463e-03,
        4.1666666666666616e-02,
        1.6666666666666671e-01,
        5.0000000000000000e-01,
    };
    // atanh(s) / s in x = s^2, |s| <= 3 - sqrt(8): relative error 1.2e-18
    static constexpr double atanh_ratio[] = {
        7.4069425688750010e-02,
        7.6560611819678645e-02,
        9.0918235585516594e-02,
        1.1111098383384393e-01,
        1.4285714381711917e-01,
        1.9999999999644849e-01,
        3.3333333333333831e-01,
        1.0000000000000000e+00,
    };
    // atan(s) / s in x = s^2, |s| <= 1: relative error 5.8e-18
    static constexpr double atan_ratio_top[] = {
        9.7627217868280131e-02,
        1.1322159184381153e+01,
        1.9257919107301487e+02,
        1.1141289816692058e+03,
        2.7617195351233349e+03,
        3.0310742204692319e+03,
        1.2097468330101294e+03,
    };
    static constexpr double atan_ratio_bottom[] = {
        1.0000000000000000e+00,
        3.9917882837498261e+01,
        4.2307161907438694e+02,
        1.8216001771076167e+03,
        3.6645445567902198e+03,
        3.4343231648059382e+03,
        1.2097468330101294e+03,
    };
    // (s / expm1(s) - 1 + s / 2) / s^2 in x = s^2, |s| <= 1: relative error 2.8e-18
    static constexpr double bernoulli_rest[] = {
        -3.0660547118095044e-13,
        1.3330990861467345e-11,
        -5.2837582957663813e-10,
        2.0876736863470724e-08,
        -8.2671957161640272e-07,
        3.3068783068146821e-05,
        -1.3888888888888586e-03,
        8.3333333333333329e-02,
    };
};
