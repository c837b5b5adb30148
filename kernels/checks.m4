AC_ARG_WITH([isas], [AS_HELP_STRING([--with-isas=LIST],
  [build the tuned CPU kernels only for these of avx2,avx512,avx512-bf16,neon,neon-dot])])
AS_CASE([$with_isas], [''|yes], [heddle_isas='avx2 avx512 avx512-bf16 neon neon-dot'],
  [no], [heddle_isas=], [heddle_isas=`echo "$with_isas" | tr , ' '`])
for heddle_isa in $heddle_isas; do
  AS_CASE([$heddle_isa], [avx2|avx512|neon], [],
    [avx512-bf16], [heddle_isas="$heddle_isas avx512"], [neon-dot], [heddle_isas="$heddle_isas neon"],
    [AC_MSG_ERROR([--with-isas takes avx2, avx512, avx512-bf16, neon and neon-dot, not $heddle_isa])])
done

# HEDDLE_CHECK_ISA(NAME, FLAGS, ARCHITECTURE'S MACRO, HEADER, A FUNCTION THAT NEEDS THE SET)
AC_DEFUN([HEDDLE_CHECK_ISA], [
  heddle_builds=no
  AC_MSG_CHECKING([whether to build the $1 kernels])
  AS_CASE([" $heddle_isas "], [*" $1 "*], [
    heddle_saved_cflags=$CFLAGS
    CFLAGS="$CFLAGS $2"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if !defined($3) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error another architecture
#endif
#include <$4>
$5]])], [heddle_builds=yes; BUILT_ISAS="$BUILT_ISAS -DBUILT_[]AS_TR_CPP([$1])"])
    CFLAGS=$heddle_saved_cflags])
  AC_MSG_RESULT([$heddle_builds])
  AC_SUBST(AS_TR_CPP([$1])[_CFLAGS], ["$2"])
  AM_CONDITIONAL([BUILD_]AS_TR_CPP([$1]), [test $heddle_builds = yes])])

HEDDLE_CHECK_ISA([avx2], [-mavx2 -mfma -mf16c], [__x86_64__], [immintrin.h],
  [__m256 f(__m128i x, __m256 y) { return _mm256_fmadd_ps(_mm256_cvtph_ps(x), y, y); }])
HEDDLE_CHECK_ISA([avx512], [$AVX2_CFLAGS -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni],
  [__x86_64__], [immintrin.h], [__m512i f(__m512i x) { return _mm512_dpbusd_epi32(x, x, x); }])
HEDDLE_CHECK_ISA([avx512-bf16], [$AVX512_CFLAGS -mavx512bf16], [__x86_64__], [immintrin.h],
  [__m512 f(__m512 x, __m512bh y) { return _mm512_dpbf16_ps(x, y, y); }])
HEDDLE_CHECK_ISA([neon], [], [__aarch64__], [arm_neon.h],
  [float f(float32x4_t x) { return vaddvq_f32(x); }])
HEDDLE_CHECK_ISA([neon-dot], [-march=armv8.2-a+dotprod], [__aarch64__], [arm_neon.h],
  [int32x4_t f(int32x4_t x, int8x16_t y) { return vdotq_s32(x, y, y); }])
AC_SUBST([BUILT_ISAS])

AC_ARG_WITH([blas], [AS_HELP_STRING([--without-blas],
  [do without CBLAS and LAPACKE])])

# Asking for OpenBLAS by name keeps a slow reference BLAS from being chosen beside it.
have_blas=no
AS_IF([test "$with_blas" != no], [
  for heddle_blas in 'openblas lapacke' openblas 'cblas lapacke' 'blas lapacke' lapacke; do
    test -n "$BLAS_LIBS" || $PKG_CONFIG --exists "$heddle_blas" && break
  done
  PKG_CHECK_MODULES([BLAS], [$heddle_blas], [have_blas=yes], [have_blas=no])])

AS_IF([test "$have_blas" = yes], [
  heddle_saved_cflags=$CFLAGS heddle_saved_libs=$LIBS
  CFLAGS="$CFLAGS $BLAS_CFLAGS" LIBS="$BLAS_LIBS $LIBS"
  AC_CHECK_HEADERS([cblas.h lapacke.h], [], [have_blas=no])
  AC_CHECK_FUNCS([cblas_dgemm LAPACKE_dpotrf_work], [], [have_blas=no])
  AC_CHECK_FUNCS([openblas_set_num_threads blas_thread_shutdown_])
  CFLAGS=$heddle_saved_cflags LIBS=$heddle_saved_libs])

AS_IF([test "$have_blas" = no && test "$with_blas" = yes],
  [AC_MSG_ERROR([--with-blas needs CBLAS and LAPACKE])],
  [test "$have_blas" = no && test "$with_blas" != no],
  [AC_MSG_WARN([SYRK, TRSM and POTRF will be slow on the CPU without CBLAS and LAPACKE (on Debian, libopenblas-dev and liblapacke-dev)])])
AM_CONDITIONAL([HAVE_BLAS], [test "$have_blas" = yes])
