"""QuTiP on an anharmonic oscillator, with dense operators."""

import qutip

a = qutip.destroy(150).to("dense")
x = a + a.dag()
hamiltonian = a.dag() * a + 0.01 * x * x * x * x
energies, _ = hamiltonian.eigenstates()
state = (-0.01j * hamiltonian).expm() * qutip.coherent(150, 2)
print(f"{energies[0]:.6f} {qutip.expect(x, state).real:.6f}")
