// Heavy routines that stay on the CPU. They are timed, so that a report accounts for the whole run. The large
// calls inside them are offloaded as any others are.
#include "lapack/row.h"

namespace blasoff::lapack {
namespace {

/// Only its flags, its extents and `lwork` are read, and the other arguments are passed on. So a signature is
/// a letter for each argument before `info`: f for a flag, m, n, r for nrhs, w for lwork, and a dot for any
/// other.
class Timed final : public RoutineRow {
 public:
  /// The flops are a textbook's, for each unit of m·n·k.
  constexpr Timed(std::string_view real, std::string_view complex, double flops)
      : real_(real), complex_(complex), flops_(flops) {}

  Signature signature(Precision precision) const override {
    Signature signature;
    for (const char letter : is_complex(precision) ? complex_ : real_) signature.add(parameter_for(letter));
    signature.add(Parameter::info);
    return signature;
  }
  void shape(Problem& /*p*/) const override {}
  EffortFit effort(const Problem& p) const override { return {flops_ * p.volume(), 2, 30}; }

 private:
  static Parameter parameter_for(char letter) {
    switch (letter) {
      case 'f': return Parameter::other_flag;
      case 'm': return Parameter::m;
      case 'n': return Parameter::n;
      case 'r': return Parameter::nrhs;
      case 'w': return Parameter::lwork;
      default: return Parameter::other;
    }
  }

  std::string_view real_;
  std::string_view complex_;
  double flops_;
};

}  // namespace

BLASOFF_TIMED_ROUTINE(sdcz, gees, gees, Timed("ff.n........w.", "ff.n.......w..", 25))
BLASOFF_TIMED_ROUTINE(sdcz, geesx, geesx, Timed("ff.fn..........w...", "ff.fn.........w..", 25))
BLASOFF_TIMED_ROUTINE(sdcz, gges, gges, Timed("fff.n.............w.", "fff.n............w..", 66))
BLASOFF_TIMED_ROUTINE(sdcz, gges3, gges3, Timed("fff.n.............w.", "fff.n............w..", 66))
BLASOFF_TIMED_ROUTINE(sdcz, ggev, ggev, Timed("ffn............w", "ffn...........w.", 46))
BLASOFF_TIMED_ROUTINE(sdcz, ggev3, ggev3, Timed("ffn............w", "ffn...........w.", 46))
BLASOFF_TIMED_ROUTINE(sdcz, gehrd, gehrd, Timed("n......w", "n......w", 3.3))
BLASOFF_TIMED_ROUTINE(sdcz, geqp3, geqp3, Timed("mn.....w", "mn.....w.", 2))
BLASOFF_TIMED_ROUTINE(sdcz, pstrf, pstrf, Timed("fn......", "fn......", 0.33))
BLASOFF_TIMED_ROUTINE(sdcz, trsyl, trsyl, Timed("ff.mn.......", "ff.mn.......", 2))
BLASOFF_TIMED_ROUTINE(sdcz, tgsyl, tgsyl, Timed("f.mn...............w.", "f.mn...............w.", 4))
BLASOFF_TIMED_ROUTINE(sdcz, gerqf, gerqf, Timed("mn....w", "mn....w", 2))
BLASOFF_TIMED_ROUTINE(sdcz, gesvx, gesvx, Timed("ffnr.................", "ffnr.................", 0.67))
BLASOFF_TIMED_ROUTINE(sdcz, posvx, posvx, Timed("ffnr...............", "ffnr...............", 0.33))
BLASOFF_TIMED_ROUTINE(sdcz, gesvdx, gesvdx, Timed("fffmn.............w.", "fffmn.............w..", 4))
BLASOFF_TIMED_ROUTINE(sdcz, ggsvd3, ggsvd3, Timed("fffmn................w.", "fffmn................w..", 30))
BLASOFF_TIMED_ROUTINE(sdcz, gglse, gglse, Timed("mn.........w", "mn.........w", 2))
BLASOFF_TIMED_ROUTINE(sdcz, sytri, sytri, Timed("fn....", "fn....", 0.67))
BLASOFF_TIMED_ROUTINE(sdcz, spevd, hpevd, Timed("ffn.....w..", "ffn.....w....", 4))
BLASOFF_TIMED_ROUTINE(sdcz, spev, hpev, Timed("ffn.....", "ffn......", 9))
BLASOFF_TIMED_ROUTINE(cz, hetri, hetri, Timed("", "fn....", 0.67))

}  // namespace blasoff::lapack
