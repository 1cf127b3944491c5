using LinearAlgebra

a = sin.(reshape(1.0:60000, 300, 200) .^ 2)
b = cos.(reshape(1.0:50000, 200, 250) .^ 2)
for x in (a * b, a' * a, (a .+ im) * (b .- 2im), UpperTriangular(a' * a + 200I) \ b, a[1:9, 1:9] * b[1:9, 1:9])
    println(round(norm(x), sigdigits = 10))
end
square = Symmetric(a' * a + 200I)
for x in (a[1:200, :] \ b, inv(a[1:200, :] + 200I), cholesky(square).U, abs.(eigen(square).vectors[:, end]) .+ 1,
          abs.(svd(a).V[:, 1]) .+ 1, LAPACK.geqrf!(copy(a))[1])
    println(round(norm(x), sigdigits = 8))
end
factors = qr(a)
for x in (factors.R, factors.Q * a, factors \ a[:, 1:3] .+ 1, lq(b).L, bunchkaufman(Symmetric(b[:, 1:200])) \ b)
    println(round(norm(x .+ 1), sigdigits = 8))
end
